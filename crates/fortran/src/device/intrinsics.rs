//! Fortran's own intrinsic functions.

use super::body::Body;
use super::expression::fill;
use super::value::Value;
use crate::symbols::{INTEGER, LOGICAL, Type};
use crate::syntax::{Argument, Expr};
use crate::{Step, unsupported};

/// Specific names from Fortran 77.
const ALIASES: &str = "dabs=abs iabs=abs cabs=abs cdabs=abs dsqrt=sqrt csqrt=sqrt dexp=exp cexp=exp alog=log dlog=log \
    clog=log alog10=log10 dlog10=log10 dsin=sin dcos=cos dtan=tan dasin=asin dacos=acos datan=atan datan2=atan2 \
    dsinh=sinh dcosh=cosh dtanh=tanh amod=mod dmod=mod isign=sign dsign=sign idim=dim ddim=dim max0=max amax1=max \
    dmax1=max min0=min amin1=min dmin1=min float=real sngl=real dfloat=dble dreal=dble ifix=int idint=int idnint=nint \
    dint=aint dnint=anint dconjg=conjg dimag=aimag imag=aimag and=iand or=ior xor=ieor lshift=shiftl rshift=shifta \
    ieee_is_nan=isnan";

/// Elemental functions: names, what each argument may be, the result, and the C++.
///
/// `i`, `r` and `c` are integer, real and complex, `n` is integer or real, and `z` any number. Arguments with these
/// letters are converted to a common type. `k` is an integer of any kind, and `l` a logical. The result is that
/// common type (`=`), its real part (`r`), or a default integer or logical. `#` is the name, and `T` the type.
const ELEMENTAL: [(&str, &str, char, &str); 42] = [
    ("sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", "r", '=', "::#($0)"),
    ("erf erfc rsqrt sinpi cospi cbrt exp2 exp10 expm1 log2 log1p", "r", '=', "::#($0)"),
    ("sqrt exp log sin cos", "c", '=', "ws::complex_#($0)"),
    ("atan2 hypot", "rr", '=', "::#($0, $1)"),
    ("atan", "rr", '=', "::atan2($0, $1)"),
    ("fma ieee_fma", "rrr", '=', "::fma($0, $1, $2)"),
    ("gamma", "r", '=', "::tgamma($0)"),
    ("log_gamma", "r", '=', "::lgamma($0)"),
    ("erfc_scaled", "r", '=', "::erfcx($0)"),
    ("bessel_j0", "r", '=', "((T)::j0((double)$0))"),
    ("bessel_j1", "r", '=', "((T)::j1((double)$0))"),
    ("abs", "n", '=', "ws::magnitude<T>($0)"),
    ("abs", "c", 'r', "ws::complex_abs($0)"),
    ("aimag", "c", 'r', "$0._im"),
    ("conjg", "c", '=', "ws::conjugate($0)"),
    ("mod", "ii", '=', "((T)($0 % $1))"),
    ("mod", "rr", '=', "::fmod($0, $1)"),
    ("modulo sign dim", "nn", '=', "ws::#<T>($0, $1)"),
    ("max", "nn", '=', "ws::larger<T>($0, $1)"),
    ("min", "nn", '=', "ws::smaller<T>($0, $1)"),
    ("aint", "r", '=', "::trunc($0)"),
    ("anint", "r", '=', "::round($0)"),
    ("fraction", "r", '=', "ws::fraction($0)"),
    ("exponent", "r", 'i', "ws::exponent($0)"),
    ("scale", "rk", '=', "::ldexp($0, (int)$1)"),
    ("isnan", "r", 'l', "int(::isnan($0))"),
    ("ieee_is_finite", "r", 'l', "int(::isfinite($0))"),
    ("iand", "ii", '=', "((T)($0 & $1))"),
    ("ior", "ii", '=', "((T)($0 | $1))"),
    ("ieor", "ii", '=', "((T)($0 ^ $1))"),
    ("not", "i", '=', "((T)~$0)"),
    ("ishft shiftl shiftr shifta ishftc ibset ibclr", "ik", '=', "ws::#<T>($0, $1)"),
    ("ishftc ibits", "ikk", '=', "ws::#<T>($0, $1, $2)"),
    ("btest", "ik", 'l', "int(($0 >> $1) & 1)"),
    ("popcnt poppar leadz trailz", "i", 'i', "ws::#<T>($0)"),
    ("__popc __popcll", "i", 'i', "ws::popcnt<T>($0)"),
    ("__clz __clzll", "i", 'i', "ws::leadz<T>($0)"),
    ("__ffs __ffsll", "i", 'i', "ws::first_set<T>($0)"),
    ("__brev", "i", '=', "ws::reversed<T>($0)"),
    ("__mul24 __umul24 __mulhi __umulhi __mul64hi __umul64hi", "ii", '=', "((T)::#($0, $1))"),
    ("__sinf __cosf __tanf __expf __exp10f __logf __log2f __log10f __saturatef", "r", '=', "((T)::#($0))"),
    ("__fdividef __powf __fadd_rn __fmul_rn __fdiv_rn __dadd_rn __dmul_rn __ddiv_rn", "rr", '=', "((T)::#($0, $1))"),
];

fn accepts(letter: char, ty: Type) -> bool {
    match ty {
        Type::Integer(_) => "inzk".contains(letter),
        Type::Real(_) => "rnz".contains(letter),
        Type::Complex(_) => "cz".contains(letter),
        _ => false,
    }
}

impl Body<'_, '_> {
    pub fn intrinsic(&mut self, name: &str, arguments: &[Argument]) -> Step<Value> {
        let name = ALIASES.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap_or(name);
        if let Some(transformed) = self.transformation(name, arguments)? {
            return Ok(transformed);
        }
        let kind_position = match name {
            "int" | "nint" | "floor" | "ceiling" | "real" | "aint" | "anint" | "logical" | "shape" => Some(1),
            "cmplx" | "size" | "lbound" | "ubound" => Some(2),
            _ => None,
        };
        let is_kind =
            |(at, it): &(usize, &Argument)| it.keyword.as_ref().map_or(Some(*at) == kind_position, |it| it == "kind");
        let (kind, rest): (Vec<_>, Vec<_>) = arguments.iter().enumerate().partition(is_kind);
        let kind = kind.first().map(|(_, kind)| self.kind(&kind.value)).transpose()?;
        let rest: Vec<_> = rest.into_iter().map(|(_, argument)| argument.clone()).collect();
        if let Some(keyword) =
            rest.iter().filter_map(|it| it.keyword.as_deref()).find(|it| !["dim", "mask"].contains(it))
        {
            return unsupported(format_args!("the keyword `{keyword}` of `{name}` in device code"));
        }
        let actuals = self.actuals(&rest)?;
        let values: Vec<_> = actuals.iter().map(|(_, value)| value.clone()).collect();
        if let ("size" | "lbound" | "ubound" | "shape", Some(array)) = (name, values.first()) {
            let figure = self.shape_inquiry(name, array, rest.get(1).map(|it| &it.value))?;
            return self.convert(figure, Type::Integer(kind.unwrap_or(4)));
        }
        if let Some(status) = self.status_inquiry(name, &values)? {
            return Ok(status);
        }
        if let Some(converted) = self.conversion(name, &values, kind)? {
            return Ok(converted);
        }
        let found = match self.array_intrinsic(name, &actuals)? {
            Some(value) => Some(value),
            None => self.inquiry(name, &values)?,
        };
        let found = found.map_or_else(|| self.cuda_function(name, &values), |value| Ok(Some(value)))?;
        let value = found.map_or_else(|| self.elemental(name, values), Ok)?;
        let ty = kind.map_or(value.ty, |kind| value.ty.with_kind(kind));
        self.convert(value, ty)
    }

    fn kind(&self, kind: &Expr) -> Step<u8> {
        self.program
            .constant(self.scope, kind)
            .and_then(|it| it.try_into().ok())
            .ok_or("a kind must be a constant".into())
    }

    fn conversion(&mut self, name: &str, values: &[Value], kind: Option<u8>) -> Step<Option<Value>> {
        let chosen =
            kind.unwrap_or(if name == "real" || name == "cmplx" { self.program.real_kind(self.scope) } else { 4 });
        let (ty, value) = match (name, values) {
            ("int", [value]) => (Type::Integer(chosen), value.clone()),
            ("real", [value @ Value { ty: Type::Complex(own), .. }]) => {
                (Type::Real(kind.unwrap_or(*own)), value.clone())
            }
            ("real", [value]) => (Type::Real(chosen), value.clone()),
            ("dble", [value]) => (Type::Real(8), value.clone()),
            ("logical", [value]) => (Type::Logical(chosen), value.clone()),
            ("cmplx" | "dcmplx", [value, rest @ ..]) if rest.len() < 2 => {
                let ty = Type::Complex(if name == "dcmplx" { 8 } else { chosen });
                (ty, rest.first().map_or(Ok(value.clone()), |im| self.complex(value.clone(), im.clone(), ty))?)
            }
            ("nint" | "floor" | "ceiling", [value @ Value { ty: Type::Real(_), .. }]) => {
                let function =
                    [("nint", "round"), ("ceiling", "ceil")].iter().find(|it| it.0 == name).map_or(name, |it| it.1);
                (Type::Integer(chosen), value.clone().with(value.ty, format!("::{function}({})", value.code)))
            }
            _ => return Ok(None),
        };
        // A bit pattern takes its width from the conversion.
        if value.code.starts_with("ws::Bits") && !matches!(ty, Type::Integer(_)) {
            return unsupported("a bit pattern as a real in device code");
        }
        Ok(Some(Value { place: None, ..self.convert(value, ty)? }))
    }

    fn inquiry(&mut self, name: &str, values: &[Value]) -> Step<Option<Value>> {
        let Some(first) = values.first() else { return Ok(None) };
        let (ty, type_name) = (first.ty, self.device.type_name(first.ty)?);
        Ok(Some(match (name, ty, &values[1..]) {
            ("huge", Type::Integer(_), []) | ("huge" | "tiny" | "epsilon", Type::Real(_), []) => {
                Value::scalar(ty, format!("(({type_name})ws::Limits<{type_name}>::{name})"))
            }
            ("kind", _, []) => self.integer_literal(ty.kind().ok_or("a derived type has no kind")?.into(), INTEGER)?,
            ("bit_size", Type::Integer(kind), []) => self.integer_literal(8 * i64::from(kind), ty)?,
            ("sizeof" | "c_sizeof", _, []) => {
                let count = if first.is_array() { self.shape_inquiry("size", first, None)?.code } else { "1".into() };
                Value::scalar(Type::Integer(8), format!("((long long)sizeof({type_name}) * {count})"))
            }
            ("transfer", _, [mold]) if !first.is_array() && !mold.is_array() => {
                let to = self.device.type_name(mold.ty)?;
                Value::scalar(mold.ty, format!("ws::transfer<{to}, {type_name}>({})", first.code))
            }
            ("merge", _, [other, Value { ty: Type::Logical(_), .. }]) if other.ty == ty => {
                self.elementwise(values.to_vec(), ty, |codes| fill(&format!("(({type_name})($2 ? $0 : $1))"), codes))?
            }
            _ => return Ok(None),
        }))
    }

    fn elemental(&mut self, name: &str, mut values: Vec<Value>) -> Step<Value> {
        while (name == "max" || name == "min") && values.len() > 2 {
            let last = values.split_off(values.len() - 2);
            values.push(self.elemental(name, last)?);
        }
        let mut rows = ELEMENTAL.iter().filter(|row| row.0.split(' ').any(|known| known == name)).peekable();
        if rows.peek().is_none() {
            return unsupported(format_args!("`{name}` with these arguments in device code, or it is not declared"));
        }
        let fits = |letters: &str| {
            letters.len() == values.len() && letters.chars().zip(&values).all(|(it, value)| accepts(it, value.ty))
        };
        let Some(&(_, letters, result, pattern)) = rows.find(|row| fits(row.1)) else {
            let types: Vec<_> = values.iter().map(|value| self.program.describe(value.ty)).collect();
            return Err(format!("`{name}` can't take ({}) in device code", types.join(", ")));
        };
        let shared = letters.chars().zip(&values).filter(|(letter, _)| *letter != 'k').map(|(_, value)| value.ty);
        let common = shared.reduce(|common, ty| common.promoted(ty).unwrap_or(common)).unwrap_or_default();
        let converted = letters
            .chars()
            .zip(values)
            .map(|(letter, it)| if letter == 'k' { Ok(it) } else { self.convert(it, common) });
        let values = converted.collect::<Step<_>>()?;
        let pattern = pattern.replace('T', &self.device.type_name(common)?).replace('#', name);
        let ty = match result {
            'r' => Type::Real(common.kind().unwrap_or(4)),
            'i' => INTEGER,
            'l' => LOGICAL,
            _ => common,
        };
        self.elementwise(values, ty, |codes| fill(&pattern, codes))
    }
}
