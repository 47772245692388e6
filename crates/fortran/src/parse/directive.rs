//! Comments that direct the compiler: CUDA Fortran's, OpenACC's, OpenMP's and `ignore_tkr`.

use super::Parser;
use crate::syntax::{Chevrons, Clauses, Expr, Kind};
use crate::{Step, unsupported};

/// Clauses that hold however the loop is spread over threads, and whenever its data is copied.
const WITHOUT_EFFECT: &str = "gang worker vector num_gangs num_workers vector_length tile async wait default present \
    deviceptr";
/// A loop's host arrays are copied in and out, which these only narrow.
const COPYING: &str = "copy copyin copyout create pcopy pcopyin pcopyout pcreate";

impl Parser {
    /// After the `!`.
    pub(super) fn directive(&mut self) -> Step<Kind> {
        if self.eat("dir$") {
            return self.ignored_checks();
        }
        self.expect("$")?;
        if self.eat("acc") {
            self.openacc()
        } else if self.eat("omp") {
            self.openmp()
        } else {
            self.kernel_loop()
        }
    }

    fn kernel_loop(&mut self) -> Step<Kind> {
        ["cuf", "kernel", "do"].iter().try_for_each(|word| self.expect(word))?;
        let loops = if self.is("(") { Some(self.condition()?) } else { None };
        let chevrons = if self.is("<<<") { self.chevrons()? } else { Chevrons::default() };
        // Reductions are found from the statements themselves, so these clauses add nothing.
        while self.eat("reduce") || self.eat("reduction") {
            self.skip_parentheses();
            self.eat(",");
        }
        Ok(Kind::LoopKernel(loops, chevrons, None))
    }

    fn skip_parentheses(&mut self) {
        let mut depth = 0;
        while !self.is_done() && (depth > 0 || self.is("(")) {
            depth += i32::from(self.is("(")) - i32::from(self.is(")"));
            self.at += 1;
            if depth == 0 {
                break;
            }
        }
    }

    fn openmp(&mut self) -> Step<Kind> {
        if self.is("target") || self.is("teams") || self.is("declare") && self.is_at(1, "target") {
            return unsupported("OpenMP's offloading to a GPU");
        }
        let is_specification = self.is("threadprivate") || self.is("declare");
        self.skip_rest();
        Ok(if is_specification { Kind::Specification("omp".into()) } else { Kind::OpenMp })
    }

    fn openacc(&mut self) -> Step<Kind> {
        let name = self.name()?;
        let is_loop = name == "loop" || self.eat("loop");
        match name.as_str() {
            "parallel" | "kernels" | "loop" if is_loop => return self.openacc_loop(name == "kernels"),
            // Our loops are over when the host goes on, so there is nothing to wait for.
            "end" | "wait" | "routine" => self.skip_rest(),
            "parallel" | "data" => {
                while !self.is_done() {
                    if !self.is_one_of(WITHOUT_EFFECT) {
                        return unsupported(format_args!("the clause `{}` of `!$acc {name}`", self.name()?));
                    }
                    self.at += 1;
                    self.skip_parentheses();
                    self.eat(",");
                }
            }
            _ => return unsupported(format_args!("the directive `!$acc {name}`")),
        }
        Ok(Kind::Hint)
    }

    fn openacc_loop(&mut self, must_be_independent: bool) -> Step<Kind> {
        let mut clauses = Clauses::default();
        let mut loops: Option<Expr> = None;
        let mut is_sequential = false;
        let mut is_independent = !must_be_independent;
        while !self.is_done() {
            let is_ignored = self.is_one_of(WITHOUT_EFFECT) || self.is_one_of(COPYING);
            match self.name()?.as_str() {
                _ if is_ignored => self.skip_parentheses(),
                "seq" => is_sequential = true,
                "independent" => is_independent = true,
                "collapse" => loops = Some(self.condition()?),
                "private" | "firstprivate" => clauses.private.extend(self.in_parentheses(Self::variable_name)?),
                "reduction" => {
                    self.expect("(")?;
                    self.at += usize::from(!self.is_done());
                    self.expect(":")?;
                    clauses.reduced.extend(self.list(Self::variable_name)?);
                    self.expect(")")?;
                }
                other => return unsupported(format_args!("the clause `{other}` of an OpenACC loop")),
            }
            self.eat(",");
        }
        if is_sequential {
            return Ok(Kind::Hint);
        }
        if !is_independent {
            return unsupported("`!$acc kernels loop` without `independent`");
        }
        Ok(Kind::LoopKernel(loops, Chevrons::default(), Some(clauses)))
    }

    fn variable_name(&mut self) -> Step<String> {
        Ok(self.designator()?.root().name().unwrap_or_default().into())
    }

    /// `ignore_tkr (tk) a, b`. Without letters, the type, the kind, the rank and the memory may all differ.
    fn ignored_checks(&mut self) -> Step<Kind> {
        self.expect("ignore_tkr")?;
        let mut ignored = Vec::new();
        while !self.is_done() {
            let letters = if self.is("(") { self.in_parentheses(Self::name)?.concat() } else { "a".into() };
            ignored.push((self.name()?, letters));
            self.eat(",");
        }
        Ok(Kind::IgnoredChecks(ignored))
    }
}
