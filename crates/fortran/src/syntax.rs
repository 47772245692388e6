//! The syntax tree of one statement. Names are in lower case, and spans index the statement's text.

use crate::reader::Line;

pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug)]
pub struct Expr {
    pub node: Node,
    pub span: Span,
    pub(crate) height: u32,
}

#[derive(Clone, Debug)]
pub enum Node {
    /// Digits, and the kind after an underscore.
    Number(String, Option<String>),
    Bits(u64),
    Logical(bool),
    Text(String),
    Name(String),
    /// Subscripts or a call's arguments: only the symbol table can tell.
    Apply(Box<Expr>, Vec<Argument>),
    Member(Box<Expr>, String),
    Unary(String, Box<Expr>),
    Binary(String, Box<Expr>, Box<Expr>),
    /// Parentheses around one expression, a complex number, or a launch's shape.
    Group(Vec<Expr>),
    Constructor(Option<Box<TypeName>>, Vec<Expr>),
    ImpliedDo(Vec<Expr>, Box<Counter>),
    /// Start, end and step.
    Range([Option<Box<Expr>>; 3]),
    Star,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub keyword: Option<String>,
    pub value: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Counter {
    pub variable: Expr,
    pub start: Expr,
    pub end: Expr,
    pub step: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct TypeName {
    /// `real`, `doubleprecision`, `type` and so on.
    pub keyword: String,
    /// The kind, or a derived type's name.
    pub parameter: Option<Expr>,
    /// As in `real*8`.
    pub bytes: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Declared {
    pub name: String,
    pub span: Span,
    pub bounds: Vec<Expr>,
    pub initial: Option<Expr>,
}

/// Also a statement such as `value :: n`, which has no type.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub ty: Option<TypeName>,
    pub attributes: Vec<Attribute>,
    pub names: Vec<Declared>,
}

/// The first statement of a program, a module or a procedure.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub keyword: String,
    pub name: String,
    pub name_span: Span,
    pub prefixes: Vec<Attribute>,
    pub ty: Option<TypeName>,
    pub dummies: Vec<String>,
    pub result: Option<String>,
    /// Its name in C, if it has `bind(c)`.
    pub binding: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Use {
    pub module: String,
    pub module_span: Span,
    pub only: bool,
    /// The local name and the module's.
    pub names: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Chevrons {
    pub arguments: Vec<Argument>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Control {
    Forever,
    While(Expr),
    Counted(Box<Counter>),
    Concurrent(Indices),
}

/// The head of a `forall` or a `do concurrent`.
#[derive(Clone, Debug, Default)]
pub struct Indices {
    pub counters: Vec<Counter>,
    pub mask: Option<Expr>,
}

/// The variables that an OpenACC loop names.
#[derive(Clone, Debug, Default)]
pub struct Clauses {
    pub private: Vec<String>,
    pub reduced: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Header(Header),
    /// What it ends, or nothing for a bare `end`.
    End(String),
    Contains,
    Use(Use),
    /// Types with their first and last letters. Empty for `implicit none`.
    Implicit(Vec<(TypeName, char, char)>),
    Declaration(Declaration),
    TypeDefinition(Declared, Vec<Attribute>),
    Interface(Option<String>),
    Procedures(Vec<String>),
    /// A specification that we need not understand, by its keyword.
    Specification(String),

    Assign(Expr, Expr),
    Point(Expr, Expr),
    Call(Expr, Option<Chevrons>, Vec<Argument>),
    /// The condition, where the action starts, and the action.
    If(Expr, usize, Box<Kind>),
    IfThen(Expr),
    ElseIf(Expr),
    Else,
    /// With the label of its last statement.
    Do(Option<u32>, Control),
    Select(Expr),
    /// Empty for `case default`.
    Case(Vec<Expr>),
    Exit(Option<String>),
    Cycle(Option<String>),
    Goto(u32),
    Continue,
    Return,
    Stop,
    Allocate(Vec<Argument>),
    Deallocate(Vec<Argument>),
    Nullify(Vec<Argument>),
    Open(Vec<Argument>),
    /// With its assignment, unless it starts a construct.
    Where(Expr, Option<Box<Kind>>),
    ElseWhere(Option<Expr>),
    Forall(Indices, Option<Box<Kind>>),
    /// `print` or `write`: the unit and format, then the items.
    Output(Vec<Argument>, Vec<Expr>),
    Block,
    Associate(Vec<(String, Expr)>),
    /// `!$cuf kernel do`, with the number of loops. With clauses, it is an OpenACC loop.
    LoopKernel(Option<Expr>, Chevrons, Option<Clauses>),
    /// A directive that holds without our doing anything.
    Hint,
    /// An executable directive, which is gfortran's to follow.
    OpenMp,
    /// `ignore_tkr`: dummies, each with the letters of what may differ.
    IgnoredChecks(Vec<(String, String)>),
    /// Why it could not be parsed. On the host it may still be good Fortran.
    Unknown(String),
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub line: Line,
    pub construct_name: Option<String>,
    pub kind: Kind,
}

impl Expr {
    pub fn name(&self) -> Option<&str> {
        if let Node::Name(name) = &self.node { Some(name) } else { None }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match &self.node {
            Node::Apply(base, arguments) => [&**base].into_iter().chain(arguments.iter().map(|it| &it.value)).collect(),
            Node::Member(inner, _) | Node::Unary(_, inner) => vec![inner],
            Node::Binary(_, left, right) => vec![left, right],
            Node::Group(items) | Node::Constructor(_, items) => items.iter().collect(),
            Node::ImpliedDo(items, counter) => items.iter().chain(counter.limits()).collect(),
            Node::Range(parts) => parts.iter().flatten().map(|part| &**part).collect(),
            _ => Vec::new(),
        }
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.any(&|expr| expr.name() == Some(name))
    }

    /// The `a` of `a(i)%b`.
    pub fn root(&self) -> &Expr {
        match &self.node {
            Node::Apply(base, _) | Node::Member(base, _) => base.root(),
            _ => self,
        }
    }
}

impl Counter {
    pub fn limits(&self) -> impl Iterator<Item = &Expr> {
        [&self.start, &self.end].into_iter().chain(&self.step)
    }
}

impl Indices {
    pub fn expressions(&self) -> Vec<&Expr> {
        self.counters.iter().flat_map(Counter::limits).chain(&self.mask).collect()
    }
}

impl Header {
    /// Whether `attributes(...)` lists this word.
    pub fn has(&self, attribute: &str) -> bool {
        let lists = self.prefixes.iter().filter(|prefix| prefix.name == "attributes");
        lists.flat_map(|list| &list.arguments).any(|word| word.name() == Some(attribute))
    }

    pub fn prefix(&self, name: &str) -> Option<&Attribute> {
        self.prefixes.iter().find(|prefix| prefix.name == name)
    }

    pub fn is_kernel(&self) -> bool {
        self.has("global") || self.has("grid_global")
    }

    pub fn runs_on_host(&self) -> bool {
        self.has("host") || !self.is_kernel() && !self.has("device")
    }
}

impl Kind {
    /// What a one-line `if` does, or else the statement itself.
    pub fn action(&self) -> &Kind {
        if let Kind::If(_, _, action) = self { action } else { self }
    }

    /// The expressions of an executable statement.
    pub fn expressions(&self) -> Vec<&Expr> {
        fn values(arguments: &[Argument]) -> impl Iterator<Item = &Expr> {
            arguments.iter().map(|argument| &argument.value)
        }
        match self {
            Kind::Assign(left, right) | Kind::Point(left, right) => vec![left, right],
            Kind::Call(_, chevrons, arguments) => {
                values(arguments).chain(chevrons.iter().flat_map(|it| values(&it.arguments))).collect()
            }
            Kind::If(test, _, action) => [vec![test], action.expressions()].concat(),
            Kind::IfThen(test) | Kind::ElseIf(test) | Kind::Select(test) | Kind::Do(_, Control::While(test)) => {
                vec![test]
            }
            Kind::Do(_, Control::Counted(counter)) => counter.limits().collect(),
            Kind::Do(_, Control::Concurrent(indices)) => indices.expressions(),
            Kind::Where(mask, action) => {
                [mask].into_iter().chain(action.iter().flat_map(|it| it.expressions())).collect()
            }
            Kind::ElseWhere(mask) => mask.iter().collect(),
            Kind::Forall(indices, action) => {
                indices.expressions().into_iter().chain(action.iter().flat_map(|it| it.expressions())).collect()
            }
            Kind::Allocate(arguments) | Kind::Open(arguments) => values(arguments).collect(),
            Kind::Output(control, items) => values(control).chain(items).collect(),
            Kind::Associate(names) => names.iter().map(|(_, selector)| selector).collect(),
            _ => Vec::new(),
        }
    }
}
