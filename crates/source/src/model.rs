//! What a front end makes of a file.

/// Bytes of the text.
pub type Span = std::ops::Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Fortran,
}

impl Language {
    pub fn of(path: &str) -> Language {
        let extension = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        if ["cuf", "f", "for", "ftn", "f90", "f95", "f03", "f08"].contains(&&*extension) {
            Language::Fortran
        } else {
            Language::Cpp
        }
    }

    pub fn same_name(self, a: &str, b: &str) -> bool {
        a == b || self == Language::Fortran && a.eq_ignore_ascii_case(b)
    }

    /// The statement that is a block's barrier.
    pub fn barrier(self) -> &'static str {
        match self {
            Language::Cpp => "__syncthreads();",
            Language::Fortran => "call syncthreads()",
        }
    }

    pub fn separator_within_line(self) -> &'static str {
        match self {
            Language::Cpp => " ",
            Language::Fortran => "; ",
        }
    }

    pub fn thread_x(self) -> &'static str {
        match self {
            Language::Cpp => "threadIdx.x",
            Language::Fortran => "threadIdx%x",
        }
    }

    /// Which subscript runs through adjacent elements.
    pub fn fastest_subscript(self) -> &'static str {
        match self {
            Language::Cpp => "last",
            Language::Fortran => "first",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// Its place among the file's statements.
    pub index: usize,
    pub parent: Option<usize>,
    pub span: Span,
    /// Its own, such as a condition. A declaration's initial value is an assignment.
    pub expressions: Vec<Expr>,
    /// A function's are its parameters.
    pub declares: Vec<Variable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    Function,
    /// A sequence into which another statement can be put. It is the body of a function, branch or loop.
    Block,
    /// Its children are its sides.
    Branch,
    Loop,
    Return,
    Barrier,
    Simple,
}

/// The heading of a C++ function that is defined.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its place among the file's statements.
    pub statement: usize,
    /// Without a namespace.
    pub name: String,
    pub is_kernel: bool,
    /// All that comes before its body.
    pub heading: Span,
    /// Also those that have no name.
    pub parameters: Vec<Span>,
    pub template_parameters: Vec<TemplateParameter>,
}

#[derive(Clone, Debug)]
pub struct TemplateParameter {
    pub name: String,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Macro {
    pub name: String,
    pub parameters: Vec<String>,
    pub body: Span,
    /// Its body, if that is one expression.
    pub value: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// From the name to the end of its dimensions.
    pub span: Span,
    /// As written, such as `float`. Empty for a macro.
    pub element: String,
    pub storage: Storage,
    pub is_pointer: bool,
    /// It is `const`, and if a pointer, to `const`.
    pub is_constant: bool,
    pub is_restricted: bool,
    /// Each dimension's size, or its upper bound in Fortran. The slowest comes first.
    pub extents: Vec<Expr>,
    /// Fortran's, in the same order, where they are plain numbers.
    pub lower_bounds: Vec<Option<i64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Parameter,
    Shared,
    Constant,
    Other,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
    pub operands: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Name(String),
    Integer(u64),
    /// `double` if nothing makes the literal single precision.
    Real {
        value: f64,
        double: bool,
    },
    /// By its name without a namespace. The operands are the arguments.
    Call(String),
    /// The operands are the array, then its subscripts with the slowest first.
    Index,
    /// The operand is what it is a member of.
    Member(String),
    Binary(Operator),
    /// The operands are the target and the value. `x += y` has an operator, and `x++` also has no value.
    Assign(Option<Operator>),
    Parenthesized,
    /// `&x`
    AddressOf,
    /// `*p`
    Dereference,
    /// `asm(...)`
    Assembly,
    /// `c ? a : b`
    Choice,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    Other,
}

impl Function {
    pub fn position_of(&self, parameter: &Variable) -> Option<usize> {
        self.parameters.iter().position(|span| span.contains(&parameter.span.start))
    }
}

impl Statement {
    /// The part that is its own, without the statements inside it.
    pub fn head(&self) -> Span {
        match self.kind {
            StatementKind::Function | StatementKind::Block => self.span.start..self.span.start,
            StatementKind::Branch | StatementKind::Loop => {
                let (first, last) = (self.expressions.first(), self.expressions.last());
                first
                    .zip(last)
                    .map_or(self.span.start..self.span.start + 1, |(first, last)| first.span.start..last.span.end)
            }
            _ => self.span.clone(),
        }
    }

    pub fn all_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.expressions.iter().flat_map(Expr::walk)
    }
}

impl Expr {
    /// Itself and all that is in it, outermost first.
    pub fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|expr| pending.extend(expr.operands.iter().rev())))
    }

    pub fn unparenthesized(&self) -> &Expr {
        match &self.operands[..] {
            [inner] if self.kind == ExprKind::Parenthesized => inner.unparenthesized(),
            _ => self,
        }
    }

    pub fn name(&self) -> Option<&str> {
        if let ExprKind::Name(name) = &self.unparenthesized().kind { Some(name) } else { None }
    }

    /// The name of the array that it is an element of.
    pub fn array(&self) -> Option<&str> {
        self.operands.first().filter(|_| self.kind == ExprKind::Index)?.name()
    }

    /// The variable that it is, or is a part of.
    pub fn root(&self) -> Option<&str> {
        match self.kind {
            ExprKind::Index
            | ExprKind::Member(_)
            | ExprKind::Parenthesized
            | ExprKind::Dereference
            | ExprKind::Other => self.operands.first()?.root(),
            _ => self.name(),
        }
    }

    pub fn call(&self) -> Option<(&str, &[Expr])> {
        let inner = self.unparenthesized();
        if let ExprKind::Call(name) = &inner.kind { Some((name, &inner.operands)) } else { None }
    }

    pub fn binary(&self, operator: Operator) -> Option<(&Expr, &Expr)> {
        match &self.unparenthesized().operands[..] {
            [left, right] if self.unparenthesized().kind == ExprKind::Binary(operator) => Some((left, right)),
            _ => None,
        }
    }

    pub fn target(&self) -> Option<&Expr> {
        self.operands.first().filter(|_| matches!(self.kind, ExprKind::Assign(_)))
    }

    /// Whether the two are written alike, apart from spaces and parentheses.
    pub fn same_as(&self, other: &Expr) -> bool {
        let (a, b) = (self.unparenthesized(), other.unparenthesized());
        let known = !matches!(a.kind, ExprKind::Other | ExprKind::Assembly | ExprKind::Binary(Operator::Other));
        known
            && a.kind == b.kind
            && a.operands.len() == b.operands.len()
            && a.operands.iter().zip(&b.operands).all(|(a, b)| a.same_as(b))
    }
}
