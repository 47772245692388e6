//! Builds the symbol table, in one pass over the statements.

use crate::modules::{FindModule, Imports};
use crate::reader::{self, Form};
use crate::symbols::{Entity, GLOBAL, INTEGER, Memory, Program, Scope, ScopeId, Type, Variable, VariableId};
use crate::syntax::{Attribute, Declaration, Declared, Expr, Header, Kind, Node, Statement, Use};
use crate::{Error, Extent, File, GENERATED, Options, Step, parse, unsupported};

const DEEPEST_SCOPE: usize = 100;

struct Collector {
    program: Program,
    options: Options,
    current: ScopeId,
    /// The open interface blocks: the scope that each is in, and its generic name.
    interfaces: Vec<(ScopeId, Option<String>)>,
    at: usize,
    /// How many statements declare the built-in modules.
    built_in: usize,
    next_enumerator: i64,
}

pub fn program(own: Vec<Statement>, options: Options, extent: Extent, find: FindModule) -> Result<Program, Error> {
    let text = include_str!("../support/built_in.f90").into();
    let built_in = reader::statements(&File { name: GENERATED.into(), text, form: Form::Free });
    let built_in: Vec<_> = built_in.into_iter().map(parse::statement).collect();
    let imports = Imports::of(&own, &built_in, extent, find)?;
    let program = Program {
        first_own: built_in.len() + imports.parts.iter().map(|(statements, _)| statements.len()).sum::<usize>(),
        is_unit: extent == Extent::Unit,
        omitted_modules: imports.omitted,
        scopes: vec![Scope::default()],
        ..Program::default()
    };
    let mut collector = Collector {
        program,
        options,
        current: GLOBAL,
        interfaces: Vec::new(),
        at: 0,
        built_in: built_in.len(),
        next_enumerator: 0,
    };
    let mut statements = Vec::new();
    for (part, options) in [(built_in, Options::default())].into_iter().chain(imports.parts).chain([(own, options)]) {
        collector.options = options;
        collector.program.scopes[GLOBAL].implicit =
            std::array::from_fn(|letter| Some(Type::by_default(letter, options.doubles)));
        for statement in part {
            collector.at = statements.len();
            collector.statement(&statement).map_err(|message| statement.line.error(message))?;
            statements.push(statement);
        }
    }
    if collector.current != GLOBAL {
        let open = collector.scope();
        return Err(statements[open.first].line.error(format!("this {} has no `end`", open.header.keyword)));
    }
    Ok(Program { statements, ..collector.program })
}

fn construct(keyword: &str) -> Header {
    Header { keyword: keyword.into(), ..Header::default() }
}

impl Collector {
    fn scope(&mut self) -> &mut Scope {
        &mut self.program.scopes[self.current]
    }

    fn add(&mut self, scope: ScopeId, name: &str, entity: Entity) {
        let entities = self.program.scopes[scope].names.entry(name.into()).or_default();
        if !entities.contains(&entity) {
            entities.push(entity);
        }
    }

    fn open(&mut self, header: Header, written: &str) -> Step<ScopeId> {
        if self.program.enclosing(self.current).count() > DEEPEST_SCOPE {
            return Err(format!("scopes may nest at most {DEEPEST_SCOPE} deep"));
        }
        let (parent, implicit) = (self.current, self.scope().implicit);
        let is_built_in = self.at < self.built_in;
        self.current = self.program.scopes.len();
        let scope = Scope { header, written: written.into(), parent: Some(parent), first: self.at, ..Scope::default() };
        self.program.scopes.push(Scope { implicit, is_built_in, doubles: self.options.doubles, ..scope });
        Ok(parent)
    }

    fn statement(&mut self, statement: &Statement) -> Step<()> {
        let text = &statement.line.text;
        if self.current == GLOBAL && !matches!(statement.kind, Kind::Header(_)) {
            match &statement.kind {
                Kind::Unknown(why) if text.contains("subroutine") || text.contains("function") => {
                    return Err(why.clone());
                }
                _ => self.open(construct("program"), "")?,
            };
        }
        match &statement.kind {
            Kind::Header(header) => self.header(header, &text[header.name_span.clone()])?,
            Kind::TypeDefinition(declared, attributes) => self.type_definition(declared, attributes, text)?,
            Kind::Block => self.open(construct("block"), "").map(drop)?,
            Kind::Associate(names) => self.associate(names)?,
            Kind::Use(used) => self.import(used),
            Kind::Implicit(rules) => {
                if rules.is_empty() {
                    self.scope().implicit = [None; 26];
                }
                for (name, first, last) in rules {
                    let ty = self.program.resolve_type(self.current, name);
                    let slots = ('a'..='z').zip(&mut self.scope().implicit);
                    slots.filter(|(letter, _)| (first..=last).contains(&letter)).for_each(|(_, slot)| *slot = Some(ty));
                }
            }
            Kind::Declaration(Declaration { ty: None, .. }) if self.scope().is("type") => {}
            Kind::IgnoredChecks(ignored) => self.ignore_checks(ignored),
            Kind::Declaration(declaration) => self.declaration(declaration, text)?,
            Kind::Interface(name) => self.interfaces.push((self.current, name.clone())),
            Kind::Procedures(names) if self.is_at_module_level() => self.separate_procedure(&names[0])?,
            Kind::Procedures(names) => {
                if let Some((scope, Some(generic))) = self.interfaces.last().cloned() {
                    names.iter().for_each(|name| self.add(scope, &generic, Entity::Specific(scope, name.clone())));
                }
            }
            Kind::Specification(keyword) if keyword == "enum" => self.next_enumerator = 0,
            _ => {}
        }
        self.program.scope_of.push(self.current);
        if let Kind::End(what) = &statement.kind { self.end(what) } else { Ok(()) }
    }

    fn runs_on_host(&self) -> bool {
        self.program.enclosing(self.current).all(|scope| self.program.scopes[scope].header.runs_on_host())
    }

    fn is_at_module_level(&self) -> bool {
        let scope = &self.program.scopes[self.current];
        (scope.is("module") || scope.is("submodule")) && self.interfaces.is_empty()
    }

    /// `module procedure name`, whose interface declares its dummies.
    fn separate_procedure(&mut self, name: &str) -> Step<()> {
        let interface = self.program.procedures(self.current, name).first().map(|&id| &self.program.scopes[id]);
        let names = interface.map(|interface| interface.names.clone()).unwrap_or_default();
        self.open(Header { name: name.into(), ..construct("procedure") }, name)?;
        self.scope().names = names;
        Ok(())
    }

    fn ignore_checks(&mut self, ignored: &[(String, String)]) {
        let all: Vec<_> = self.scope().header.dummies.iter().map(|name| (name.clone(), "a".to_owned())).collect();
        for (name, letters) in if ignored.is_empty() { &all } else { ignored } {
            let id = self.variable(name, name);
            let attributes = &mut self.program.variables[id].attributes;
            attributes.extend(letters.contains(['t', 'k', 'r', 'a']).then(|| "any type".into()));
            attributes.extend(letters.contains(['d', 'a']).then(|| "any memory".into()));
        }
    }

    fn header(&mut self, header: &Header, written: &str) -> Step<()> {
        let is_in_submodule = self.scope().is("submodule") || header.prefix("module").is_some();
        if is_in_submodule && !header.runs_on_host() {
            return unsupported("kernels and device procedures in a submodule");
        }
        let parent = self.open(header.clone(), written)?;
        let id = self.current;
        if let Some((_, generic)) = self.interfaces.last().filter(|(scope, _)| *scope == parent).cloned() {
            self.scope().is_interface_body = true;
            self.scope().implicit = self.program.scopes[GLOBAL].implicit;
            generic.iter().for_each(|name| self.add(parent, name, Entity::Specific(parent, header.name.clone())));
        }
        let earlier = match header.keyword.as_str() {
            "module" => {
                self.program.modules.insert(header.name.clone(), id).filter(|&it| !self.program.scopes[it].is_built_in)
            }
            "submodule" => {
                let module = self.program.modules.get(&header.dummies[0]);
                self.scope().names = module.map(|&id| self.program.scopes[id].names.clone()).unwrap_or_default();
                self.scope().header.dummies.clear();
                None
            }
            "program" | "blockdata" => None,
            _ if parent == GLOBAL => self.program.externals.insert(header.name.clone(), id),
            _ => {
                self.add(parent, &header.name, Entity::Procedure(id));
                None
            }
        };
        earlier.map_or(Ok(()), |_| Err(format!("`{written}` is defined twice")))
    }

    fn type_definition(&mut self, declared: &Declared, attributes: &[Attribute], text: &str) -> Step<()> {
        let parent = self.open(construct("type"), &text[declared.span.clone()])?;
        self.add(parent, &declared.name, Entity::Type(self.current));
        for attribute in attributes {
            if let "public" | "private" = attribute.name.as_str() {
                self.program.scopes[parent].access.insert(declared.name.clone(), attribute.name == "public");
            } else if attribute.name == "extends" {
                let base = attribute.arguments.first().and_then(|it| self.program.derived_type(parent, it.name()?));
                self.scope().variables =
                    base.map(|base| self.program.scopes[base].variables.clone()).unwrap_or_default();
                self.scope().is_extension = true;
            }
        }
        Ok(())
    }

    fn associate(&mut self, names: &[(String, Expr)]) -> Step<()> {
        let outer = self.open(construct("associate"), "")?;
        for (name, selector) in names {
            let mut alias = Variable { is_typed: true, ..Variable::default() };
            if let Some(data) = self.program.data(outer, selector) {
                let unknown = Expr { node: Node::Range([None, None, None]), ..selector.clone() };
                (alias.ty, alias.memory, alias.bounds) = (data.last.ty, data.memory, vec![unknown; data.rank]);
            }
            let id = self.variable(name, name);
            let Variable { name, written, scope, statement, .. } = std::mem::take(&mut self.program.variables[id]);
            self.program.variables[id] = Variable { name, written, scope, statement, ..alias };
        }
        Ok(())
    }

    fn end(&mut self, what: &str) -> Step<()> {
        if what == "interface" {
            return self.interfaces.pop().map(drop).ok_or_else(|| "there is no interface to end".into());
        }
        if ["do", "if", "select", "where", "forall", "enum"].contains(&what) {
            return Ok(());
        }
        let (id, at, scope) = (self.current, self.at, self.scope().clone());
        let needs_keyword = ["type", "block", "associate"].contains(&scope.header.keyword.as_str());
        if !scope.is(what) && (needs_keyword || !what.is_empty()) {
            return Err(format!("expected `end {}`", scope.header.keyword));
        }
        for name in scope.header.dummies.iter().chain(scope.result_name()) {
            let variable = self.variable(name, name);
            if let Some(ty) = scope.header.ty.as_ref().filter(|_| scope.result_name() == Some(name)) {
                let resolved = self.program.resolve_type(id, ty);
                let result = &mut self.program.variables[variable];
                (result.ty, result.type_name) = (resolved, ty.parameter.as_ref().and_then(Expr::name).map(Into::into));
            }
        }
        let holds_arrays =
            self.program.variables_of(id).any(|(_, it)| it.is_deferred() || self.program.holds_arrays(it.ty));
        (self.scope().last, self.scope().holds_arrays) = (at, holds_arrays);
        self.current = scope.parent.unwrap_or(GLOBAL);
        Ok(())
    }

    fn import(&mut self, used: &Use) {
        self.program.used_modules.insert(used.module.clone());
        // What gfortran compiled is gfortran's to read.
        let Some(&module) = self.program.modules.get(&used.module) else { return };
        let module = &self.program.scopes[module];
        let is_listed = |name: &String| used.names.iter().any(|(_, theirs)| theirs == name);
        let rest = module.names.keys().filter(|name| !used.only && !is_listed(name)).map(|name| (name, name));
        let pairs = used.names.iter().map(|(ours, theirs)| (ours, theirs)).chain(rest);
        let imported: Vec<_> = (pairs.filter(|(_, theirs)| module.exports(theirs)))
            .flat_map(|(ours, theirs)| {
                module.names.get(theirs).into_iter().flatten().map(|it| (ours.clone(), it.clone()))
            })
            .collect();
        imported.into_iter().for_each(|(name, entity)| self.add(self.current, &name, entity));
    }

    /// The current scope's own variable of this name, which is made if it is new.
    fn variable(&mut self, name: &str, written: &str) -> VariableId {
        let (scope, variables) = (self.current, &self.program.variables);
        if let Some(id) = self.program.variable_id(scope, name).filter(|&id| variables[id].scope == scope) {
            return id;
        }
        let (id, ty) = (variables.len(), self.program.implicit_type(scope, name).unwrap_or_default());
        let variable = Variable { name: name.into(), written: written.into(), scope, ty, ..Variable::default() };
        self.program.variables.push(Variable { statement: self.at, ..variable });
        self.scope().variables.push(id);
        self.scope().names.entry(name.into()).or_default().insert(0, Entity::Variable(id));
        id
    }

    fn declaration(&mut self, declaration: &Declaration, text: &str) -> Step<()> {
        let access = declaration.attributes.iter().find(|it| it.name == "public" || it.name == "private");
        if let Some(access) = access {
            let names = declaration.names.iter().map(|it| it.name.clone());
            let names = names.chain(declaration.names.is_empty().then(String::new));
            self.scope().access.extend(names.map(|name| (name, access.name == "public")));
            if declaration.ty.is_none() {
                return Ok(());
            }
        }
        self.scope().saves_all |=
            declaration.names.is_empty() && declaration.attributes.iter().any(|it| it.name == "save");
        for declared in &declaration.names {
            let id = self.variable(&declared.name, &text[declared.span.clone()]);
            let mut variable = self.program.variables[id].clone();
            if let Some(ty) = &declaration.ty {
                if std::mem::replace(&mut variable.is_typed, true) {
                    return Err(format!("`{}` is declared twice", variable.written));
                }
                variable.ty = self.program.resolve_type(self.current, ty);
                variable.type_name = ty.parameter.as_ref().and_then(Expr::name).map(Into::into);
                variable.attributes.extend((ty.keyword == "class").then(|| "class".into()));
            }
            declaration.attributes.iter().try_for_each(|attribute| apply(attribute, &mut variable))?;
            if !declared.bounds.is_empty() {
                variable.bounds = declared.bounds.clone();
            }
            variable.shape = self.program.constant_bounds(&variable);
            variable.initial = declared.initial.clone().or(variable.initial);
            let value = variable.initial.as_ref().and_then(|initial| self.program.constant(self.current, initial));
            if variable.is("enumerator") {
                variable.value = if variable.initial.is_some() { value } else { Some(self.next_enumerator) };
                self.next_enumerator = variable.value.unwrap_or(0).saturating_add(1);
                variable.ty = INTEGER;
                variable.attributes.push("parameter".into());
            } else if variable.is("parameter") {
                self.program.evaluate(&mut variable);
            }
            if self.options.managed
                && variable.is("allocatable")
                && variable.memory == Memory::Host
                && self.runs_on_host()
            {
                variable.memory = Memory::Managed;
            }
            if self.scope().is("submodule") && variable.memory != Memory::Host && !variable.is_deferred() {
                return unsupported("device data of fixed size in a submodule");
            }
            self.program.variables[id] = variable;
        }
        Ok(())
    }
}

fn apply(attribute: &Attribute, variable: &mut Variable) -> Step<()> {
    let words = match attribute.name.as_str() {
        "attributes" | "intent" => attribute.arguments.iter().filter_map(Expr::name).collect(),
        name => vec![name],
    };
    for word in words {
        match word {
            "dimension" => variable.bounds = attribute.arguments.clone(),
            "device" => variable.memory = Memory::Device,
            "constant" => variable.memory = Memory::Constant,
            "managed" | "unified" => variable.memory = Memory::Managed,
            "shared" => variable.memory = Memory::Shared,
            "texture" => return unsupported("the `texture` attribute"),
            _ => variable.attributes.push(word.into()),
        }
    }
    Ok(())
}
