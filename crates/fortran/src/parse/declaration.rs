//! Statements that declare things.

use super::Parser;
use crate::Step;
use crate::syntax::{Attribute, Declaration, Declared, Header, Kind, Node, TypeName, Use};

const TYPES: &str = "integer real complex logical character byte type class doubleprecision doublecomplex";
const PREFIXES: &str = "attributes launch_bounds cluster_dims recursive non_recursive pure impure elemental module";
const ATTRIBUTES: &str = "attributes dimension allocatable pointer target value volatile intent optional save public \
    private protected external contiguous asynchronous enumerator";
const PASSED_OVER: &str =
    "import common data equivalence namelist format sequence enum intrinsic procedure generic final bind";

impl Parser {
    pub(super) fn is_one_of(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.is(word))
    }

    fn is_type(&self) -> bool {
        self.is("double") || self.is_one_of(TYPES) && (!self.is_one_of("type class") || self.is_at(1, "("))
    }

    pub(super) fn type_name(&mut self) -> Step<TypeName> {
        if !self.is_type() {
            return self.expected("a type");
        }
        let keyword = if self.eat("double") { format!("double{}", self.name()?) } else { self.name()? };
        let mut ty = TypeName { keyword, parameter: None, bytes: None };
        if self.eat("*") {
            ty.bytes = self.digits();
        }
        if ty.bytes.is_none() && self.is("(") {
            ty.parameter = self.arguments()?.pop().map(|argument| argument.value);
        }
        Ok(ty)
    }

    /// `None` if the statement is not a specification.
    pub(super) fn specification(&mut self) -> Step<Option<Kind>> {
        if let Some(header) = self.header()? {
            return Ok(Some(Kind::Header(header)));
        }
        Ok(Some(if self.eat("use") {
            Kind::Use(self.use_statement()?)
        } else if self.eat("implicit") {
            self.implicit()?
        } else if self.eat_pair("module", "procedure") {
            self.eat_colons();
            Kind::Procedures(self.list(Self::name)?)
        } else if let Some(names) = self.attempt(Self::plain_procedures) {
            Kind::Procedures(names)
        } else if let Some(declaration) = self.attempt(Self::procedure_declaration) {
            Kind::Declaration(declaration)
        } else if self.eat("interface") || self.eat_pair("abstract", "interface") {
            Kind::Interface(if self.is_done() { None } else { Some(self.generic_name()?) })
        } else if self.is("type") && !self.is_at(1, "(") && !(self.is_at(1, "is") && self.is_at(2, "(")) {
            self.at += 1;
            let attributes = self.attributes()?;
            Kind::TypeDefinition(self.declared()?, attributes)
        } else if self.is_type() {
            let (ty, attributes) = (Some(self.type_name()?), self.attributes()?);
            Kind::Declaration(Declaration { ty, attributes, names: self.list(Self::declared)? })
        } else if self.is("parameter") {
            let attributes = vec![self.attribute(false)?];
            Kind::Declaration(Declaration { ty: None, attributes, names: self.in_parentheses(Self::declared)? })
        } else if self.is_one_of(PASSED_OVER) || self.is("pointer") && self.is_at(1, "(") {
            let keyword = self.name()?;
            self.skip_rest();
            Kind::Specification(keyword)
        } else if self.is_one_of(ATTRIBUTES) {
            let attributes = vec![self.attribute(true)?];
            self.eat_colons();
            let names = if self.is_done() { Vec::new() } else { self.list(Self::declared)? };
            Kind::Declaration(Declaration { ty: None, attributes, names })
        } else {
            return Ok(None);
        }))
    }

    fn plain_procedures(&mut self) -> Step<Vec<String>> {
        self.expect("procedure")?;
        self.eat_colons();
        let names = self.list(Self::name)?;
        self.finish().map(|()| names)
    }

    /// `procedure(interface), pointer :: name`
    fn procedure_declaration(&mut self) -> Step<Declaration> {
        if !self.is("procedure") || !self.is_at(1, "(") {
            return self.expected("`procedure(`");
        }
        let mut attributes = vec![self.attribute(true)?];
        attributes.extend(self.attributes()?);
        let names = self.list(Self::declared)?;
        self.finish().map(|()| Declaration { ty: None, attributes, names })
    }

    /// A submodule's only dummy is its module.
    fn submodule_header(&mut self) -> Step<Header> {
        self.expect("(")?;
        let dummies = vec![self.name()?];
        if self.eat(":") {
            self.name()?;
        }
        self.expect(")")?;
        let name = self.name()?;
        let name_span = self.span_from(self.at - 1);
        Ok(Header { keyword: "submodule".into(), name, name_span, dummies, ..Header::default() })
    }

    fn header(&mut self) -> Step<Option<Header>> {
        let (start, mut header) = (self.at, Header::default());
        if self.eat("submodule") {
            return self.submodule_header().map(Some);
        }
        if self.eat_pair("block", "data") {
            self.skip_rest();
            return Ok(Some(Header { keyword: "blockdata".into(), ..header }));
        }
        let is_unit = self.is_one_of("program module") && self.tokens.len() == start + 2;
        while !is_unit && !self.is_one_of("subroutine function") {
            let prefix = if self.is_one_of(PREFIXES) { self.attempt(|it| it.attribute(true)) } else { None };
            if let Some(prefix) = prefix {
                header.prefixes.push(prefix);
            } else if let Some(ty) = self.attempt(Self::type_name) {
                header.ty = Some(ty);
            } else {
                self.at = start;
                return Ok(None);
            }
        }
        header.keyword = self.name()?;
        if header.ty.is_some() && !self.is_name() {
            self.at = start;
            return Ok(None);
        }
        header.name = self.name()?;
        header.name_span = self.span_from(self.at - 1);
        if self.is("(") {
            header.dummies = self.in_parentheses(|it| if it.eat("*") { Ok("*".into()) } else { it.name() })?;
        }
        while !self.is_done() {
            if self.eat("result") {
                header.result = self.in_parentheses(Self::name)?.pop();
            } else {
                self.expect("bind")?;
                header.binding = Some(match self.arguments()?.pop().map(|it| it.value.node) {
                    Some(Node::Text(name)) => name.trim().into(),
                    _ => header.name.clone(),
                });
            }
        }
        Ok(Some(header))
    }

    fn attribute(&mut self, may_have_arguments: bool) -> Step<Attribute> {
        let (first, name) = (self.at, self.name()?);
        let argument = |it: &mut Self| {
            let value = it.argument()?.value;
            // `intent(in out)` is two words.
            if it.is("out") { it.name_expression() } else { Ok(value) }
        };
        let arguments = if may_have_arguments && self.is("(") { self.in_parentheses(argument)? } else { Vec::new() };
        Ok(Attribute { name, arguments, span: self.span_from(first) })
    }

    /// Each span starts at the comma before its attribute.
    fn attributes(&mut self) -> Step<Vec<Attribute>> {
        let mut attributes = Vec::new();
        while self.eat(",") {
            let (comma, attribute) = (self.at - 1, self.attribute(true)?);
            attributes.push(Attribute { span: self.span_from(comma), ..attribute });
        }
        self.eat_colons();
        Ok(attributes)
    }

    fn declared(&mut self) -> Step<Declared> {
        let (first, name) = (self.at, self.generic_name()?);
        let span = self.span_from(first);
        let bounds = if self.is("(") { self.in_parentheses(Self::subscript)? } else { Vec::new() };
        if self.eat("*") && self.digits::<u32>().is_none() {
            self.arguments()?;
        }
        let initial = if self.eat("=") || self.eat("=>") { Some(self.expression()?) } else { None };
        Ok(Declared { name, span, bounds, initial })
    }

    /// A name, or one such as `operator(+)`.
    fn generic_name(&mut self) -> Step<String> {
        let name = self.name()?;
        let is_operator = ["operator", "assignment"].contains(&name.as_str()) && self.is("(") && self.is_at(2, ")");
        if !is_operator {
            return Ok(name);
        }
        self.at += 3;
        Ok(format!("{name}({})", self.tokens[self.at - 2].text))
    }

    fn use_statement(&mut self) -> Step<Use> {
        self.attributes()?;
        let (module, module_span) = (self.name()?, self.span_from(self.at - 1));
        self.eat(",");
        let only = self.eat_pair("only", ":");
        let item = |it: &mut Self| {
            let local = it.generic_name()?;
            Ok((local.clone(), if it.eat("=>") { it.generic_name()? } else { local }))
        };
        Ok(Use { module, module_span, only, names: if self.is_done() { Vec::new() } else { self.list(item)? } })
    }

    fn implicit(&mut self) -> Step<Kind> {
        if self.eat("none") {
            self.skip_rest();
            return Ok(Kind::Implicit(Vec::new()));
        }
        let letter = |it: &mut Self| Ok(it.name()?.chars().next().unwrap_or('a'));
        let range =
            |it: &mut Self| letter(it).and_then(|first| Ok((first, if it.eat("-") { letter(it)? } else { first })));
        let rules = self.list(|it| {
            // In `real (a-h)` the parentheses hold letters, not a kind.
            let with_kind =
                it.attempt(|it| it.type_name().and_then(|ty| if it.is("(") { Ok(ty) } else { it.expected("") }));
            let ty = match with_kind {
                Some(ty) => ty,
                None if it.eat("double") => {
                    TypeName { keyword: format!("double{}", it.name()?), parameter: None, bytes: None }
                }
                None => TypeName { keyword: it.name()?, parameter: None, bytes: None },
            };
            Ok(it.in_parentheses(range)?.into_iter().map(move |(first, last)| (ty.clone(), first, last)))
        })?;
        Ok(Kind::Implicit(rules.into_iter().flatten().collect()))
    }
}
