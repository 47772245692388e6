//! The translator by itself: what it refuses, and that no input makes it panic.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use warpsight_fortran::preprocess::Masks;
use warpsight_fortran::reader::{Directives, Form, statements};
use warpsight_fortran::syntax::{Expr, Kind, Node};
use warpsight_fortran::{Error, Extent, File, Module, Options, Translation, parse, translate, translate_among};

const PROGRAMS: [&str; 5] = [
    include_str!("../../../tests/fortran/constructs.CUF"),
    include_str!("../../../tests/fortran/libraries.cuf"),
    include_str!("../../../tests/projects/fortran_make/physics/constants.cuf"),
    concat!(include_str!("../../../tests/fortran/data.f90"), include_str!("../../../tests/fortran/host.cuf")),
    include_str!("../../../tests/fortran/mistakes.cuf"),
];

fn file(text: &str, form: Form) -> File {
    File { name: "a.cuf".into(), text: text.into(), form }
}

fn translated(text: &str) -> Result<Translation, Error> {
    let include = |_: &str, name: &str| (name == "self").then(|| ("self".into(), "include 'self'".into()));
    let directives = Directives { cuda: true, openacc: true, openmp: true };
    translate(&[file(text, Form::Free)], Options { directives, ..Options::default() }, &include)
}

/// `in_kernel` is on line 6, and `on_host` on line 12.
fn program(in_kernel: &str, on_host: &str) -> String {
    format!(
        "module m\nreal :: plain\ncontains\nattributes(global) subroutine k(a, n)\nimplicit none; real :: a(*); integer, value :: n\n\
         {in_kernel}\nend subroutine\nend module\nprogram p\nuse m\nreal, device :: d(9); real :: h(9)\n{on_host}\nend\n"
    )
}

#[track_caller]
fn assert_refused(text: &str, line: u32, message: &str) {
    let error = translated(text).expect_err(message);
    assert!(error.line == line && error.message.contains(message), "expected `{message}` on line {line}, got {error}");
}

#[test]
fn device_code_that_is_wrong_or_beyond_us_is_refused_by_name_and_line() {
    for (statement, message) in [
        ("a(1) = typo", "`typo` is not declared"),
        ("a(1) = plain", "`plain` is host data"),
        ("a(1.5) = 0", "expected an integer, found real(4)"),
        ("a(1) = .true.", "expected real(4), found logical(4)"),
        ("a(1:2) = a(1:3)", "don't conform"),
        ("a = 0", "assumed-size"),
        ("a(1) = (2", "expected `)`"),
        ("a(1) = sqrt(n)", "`sqrt` can't take (integer(4))"),
        ("if (n > 0) then", "has no end"),
        ("exit", "no such loop"),
        ("a(1) = eoshift(n, 1)", "does not support `eoshift`"),
        ("a([1, 3]) = 0", "does not support assigning through a vector subscript"),
        ("real, shared :: b(int(exp(2.0)))", "does not support the constant expression in the bounds of `b`"),
        ("block; real :: b(n); b(1) = 0; end block", "does not support `b`, whose size is not constant, in a `block`"),
        ("real :: b = 1; b = b + 1", "does not support `b`, a saved"),
        ("a(1) = merge(1, 0, present(n))", "`present` needs an optional argument"),
        ("real(16) :: b; b = 0", "does not support data of real(16)"),
        ("real, parameter :: b = b; a(1) = b", "depends on itself"),
        ("where (n > 0) a(1:2) = 0", "must be a logical array"),
        ("forall (i = 1:n, a(i) > 0); a(i) = 0; a(i + n) = 1; end forall", "changes its own mask"),
        ("print '(f4.1)', a(1)", "does not support output with a format"),
        ("call k<<<1, 1>>>(a, n)", "does not support launching a kernel from device code"),
        ("real, texture :: t(4)", "does not support the `texture` attribute"),
        ("use cusparse", "does not support the library module `cusparse`"),
        ("common /c/ x", "does not support the `common` statement"),
    ] {
        assert_refused(&program(statement, ""), 6, message);
    }
}

#[test]
fn host_code_that_is_wrong_or_beyond_us_is_refused_by_name_and_line() {
    for (statement, line, message) in [
        ("call k<<<1, 1>>>(h, 9)", 12, "`h` is host data"),
        ("call k(d, 9)", 12, "needs `<<<grid, block>>>`"),
        ("call other<<<1, 1>>>()", 12, "`other` is not a kernel"),
        ("call k<<<*, 1>>>(d, 9)", 12, "sizes of its grid"),
        ("use cublas; call cublasSaxpy(9, d)", 12, "takes 6 arguments, and has 2"),
        ("use cufft; i = cufftXtExec(d)", 12, "does not support this call of `cufftXtExec`"),
        ("!$acc update host(h)", 12, "does not support the directive `!$acc update`"),
        ("!$acc data copy(h)", 12, "does not support the clause `copy`"),
        ("!$acc kernels loop\ndo i = 2, 9; d(i) = d(i - 1); end do", 12, "without `independent`"),
        ("!$omp target", 12, "does not support OpenMP's offloading"),
        ("read *, d", 12, "does not support a statement that starts with `read`"),
        ("if (.false.) then; else if (d(1) > 0) then; end if", 12, "does not support device data in the condition"),
        ("i = cudaGraphLaunch(g, 0)", 12, "does not support this call of `cudaGraphLaunch`"),
        ("use absent", 12, "no file defines the module `absent`"),
        ("include 'absent'", 12, "can't find `absent`"),
        ("!$cuf kernel do\ndo i = 1, 9; if (d(i) > 0) j = 1; end do; print *, j", 13, "assigns to `j`"),
        ("!$cuf kernel do(2)\ndo i = 1, 9; end do", 12, "2 tightly nested"),
        ("!$cuf kernel do\ndo i = 1, 9; h(i) = 0; end do", 13, "`h` is a host array"),
        ("!$cuf kernel do\ndo i = 1, 9; s = 2 * s + d(i); end do", 13, "`s` carries a value between iterations"),
    ] {
        assert_refused(&program("", statement), line, message);
    }
}

fn unit(text: &str, description: &str) -> Result<Translation, Error> {
    let find = |name: &str| if name == "constants" { Module::Described(description.into()) } else { Module::Missing };
    translate_among(&[file(text, Form::Free)], Options::default(), Extent::Unit, &|_, _| None, &find)
}

const FORCES: &str = include_str!("../../../tests/projects/fortran_make/physics/forces.cuf");

#[test]
fn a_unit_declares_the_data_of_another_and_holds_its_device_procedures() {
    let constants = unit(PROGRAMS[2], "").unwrap();
    let forces = unit(FORCES, &constants.modules[0].1).unwrap();
    assert!(constants.device.contains("{ __constant__ double stiffness; }") && !constants.device.contains("_spring"));
    assert!(forces.device.contains("{ extern __constant__ double stiffness; }") && forces.device.contains("_spring"));
    assert!(unit(FORCES, "false false\n1\t\ta.cuf\tmodule constants").unwrap_err().message.contains("is damaged"));
}

#[test]
fn a_kernel_loop_leaves_registers_for_its_block() {
    let text = program("", "!$cuf kernel do <<<*, (8, 8, 8)>>>\ndo i = 1, 9; d(i) = 0; end do");
    assert!(translated(&text).unwrap().device.contains("__launch_bounds__(512)"));
}

#[test]
fn host_code_may_be_in_a_submodule() {
    let text = "submodule (m) s\ncontains\nmodule procedure clear\nd = 0\nend procedure\nend submodule\nmodule m\ninterface\n\
                module subroutine clear(d)\nreal, device :: d(:)\nend subroutine\nend interface\nend module";
    let (submodule, module) = text.split_at(text.find("module m\n").unwrap());
    let files = [file(submodule, Form::Free), file(module, Form::Free)];
    assert!(translate(&files, Options::default(), &|_, _| None).unwrap().host.contains("call wsf_send(d)"));
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = format!("a(1) = {}1{}", "(".repeat(50_000), ")".repeat(50_000));
    assert_refused(&program(&nested, ""), 6, "nest at most");
    assert_refused(&program(&format!("a(1) = n{}", " + n".repeat(50_000)), ""), 6, "chain at most");
    assert_refused(&program(&"do; ".repeat(500), ""), 6, "nest at most");
    assert_refused(&program("", &"block; ".repeat(500)), 12, "nest at most");
    assert_refused("include 'self'", 1, "nests more than");
    assert!(
        translated(&program(&format!("a(1) = n{}", " + n".repeat(390)), &format!("h = d{}", " + d".repeat(390))))
            .is_ok()
    );
}

/// Text with as few parentheses as Fortran needs, the same with all of them, and how tightly it binds.
fn expressions() -> impl Strategy<Value = (String, String, u8)> {
    const OPERATORS: [(&str, u8); 8] =
        [(".or.", 1), (".and.", 2), ("//", 3), ("+", 4), ("-", 4), ("*", 5), ("/", 5), ("**", 6)];
    let leaf = prop::sample::select(&["a", "1", "2.e-3", "4.", "b%c(1:)"][..])
        .prop_map(|it| (it.to_owned(), it.to_owned(), 9));
    leaf.prop_recursive(5, 30, 2, |inner| {
        (inner.clone(), prop::sample::select(&OPERATORS[..]), inner).prop_map(|(left, (operator, strength), right)| {
            let side = |(text, _, own): &(String, String, u8), wins_ties: bool| {
                if *own > strength || *own == strength && wins_ties { text.clone() } else { format!("({text})") }
            };
            let text = format!("{}{operator}{}", side(&left, operator != "**"), side(&right, operator == "**"));
            (text, format!("({}{operator}{})", left.1, right.1), strength)
        })
    })
}

fn parenthesised(expr: &Expr, text: &str) -> String {
    match &expr.node {
        Node::Binary(operator, left, right) => {
            format!("({}{operator}{})", parenthesised(left, text), parenthesised(right, text))
        }
        Node::Group(inner) => parenthesised(&inner[0], text),
        _ => text[expr.span.clone()].into(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn operators_bind_as_in_fortran_wherever_the_line_is_continued((text, expected, _) in expressions(), cut: prop::sample::Index) {
        let (head, tail) = text.split_at(cut.index(text.len()));
        let lines = statements(&file(&format!("x = {head}& ! why\r\n\n  &{tail}"), Form::Free));
        let statement = parse::statement(lines[0].clone());
        let Kind::Assign(_, right) = &statement.kind else { panic!("{:?}", statement.kind) };
        prop_assert_eq!(parenthesised(right, &statement.line.text), expected);
    }

    #[test]
    fn any_text_is_read_with_its_origins(text in "([ \t\n&!;'\"(),=a-e0-9é.*$]|!\\$cuf|!@cuf){0,80}", is_fixed: bool) {
        for line in statements(&file(&text, if is_fixed { Form::Fixed } else { Form::Free })) {
            prop_assert_eq!(line.origins.len(), line.text.len());
            prop_assert!(line.origins.iter().all(|&at| (at as usize) < text.len() + 5));
            parse::statement(line);
        }
    }

    #[test]
    fn masking_for_the_preprocessor_keeps_the_statements(text in "(([ a-e1(),='\"é`\\\\]|\\.eq\\.|//){1,12}( ! it's)?(&\n&|\n)){0,6}") {
        let mut masks = Masks::default();
        let hidden = masks.hide(&text, Form::Free, &mut |_| None);
        prop_assert!(hidden.is_ascii() && !hidden.contains(['\'', '"', '\\']) && !hidden.contains("//"));
        let read = |text: &str| -> Vec<_> {
            statements(&file(text, Form::Free)).into_iter().map(|line| (line.number, line.text)).collect()
        };
        prop_assert_eq!(read(&masks.restore(&hidden)), read(&text));
    }

    #[test]
    fn any_text_is_masked_line_for_line(text in "([ \t\n&!#'\"/*\\\\`c1é.$]|define|include|!\\$cuf){0,60}", is_fixed: bool) {
        let mut masks = Masks::default();
        let hidden = masks.hide(&text, if is_fixed { Form::Fixed } else { Form::Free }, &mut |_| None);
        prop_assert_eq!(masks.restore(&hidden).lines().count(), text.lines().count());
    }

    #[test]
    fn a_damaged_module_file_is_read_or_refused(cut: prop::sample::Index, length in 1..40usize) {
        let mut description = unit(PROGRAMS[2], "").unwrap().modules.remove(0).1;
        let start = cut.index(description.len());
        description.replace_range(start..description.len().min(start + length), "");
        match unit(FORCES, &description) {
            Ok(translation) => prop_assert!(translation.device.contains("apply")),
            Err(error) => prop_assert!(!error.message.is_empty()),
        }
    }

    #[test]
    fn a_damaged_program_is_translated_or_refused_at_one_of_its_lines(
        program in prop::sample::select(&PROGRAMS[..]),
        changes in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, bool)>(), 1..4),
    ) {
        let mut words: Vec<_> = program.split_inclusive(|letter: char| !letter.is_alphanumeric()).collect();
        for (at, other, deletes) in changes {
            let at = at.index(words.len());
            words[at] = if deletes { "" } else { *other.get(&words) };
        }
        let text = words.concat();
        match translated(&text) {
            Ok(translation) => prop_assert!(translation.host.contains("a.cuf")),
            Err(error) => prop_assert!((1..=text.lines().count()).contains(&(error.line as usize)), "{error}"),
        }
    }
}
