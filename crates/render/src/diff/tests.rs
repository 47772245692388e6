use super::*;
use proptest::prelude::*;
use warpsight_report::{Exit, Line, Location, Metric, Metrics};

/// One kernel, from lines of text and their wavefronts. A line with none is a comment.
fn run(file: &str, lines: &[(&str, u64)]) -> Report {
    let mut kernel = Kernel { kernel: format!("_Z1k{file}"), name: "k".into(), launches: 1, ..Kernel::default() };
    for (number, &(_, wavefronts)) in (1..).zip(lines).filter(|(_, line)| line.1 > 0) {
        let mut metrics = Metrics::default();
        metrics.count(Metric::Instructions, 1);
        metrics.count(Metric::Wavefronts, wavefronts);
        kernel.metrics.add_all(&metrics);
        kernel.lines.push(Line { file: Some(file.into()), line: Some(number), metrics, ..Line::default() });
    }
    let text = lines.iter().map(|(text, _)| format!("{text}\r\n")).collect();
    Report { kernels: vec![kernel], sources: [(file.into(), text)].into(), ..Report::default() }
}

fn gate(limits: &str) -> Gate {
    Gate { limits: limits.split(',').map(|limit| limit.parse().unwrap()).collect(), new_findings: None }
}

#[test]
fn a_limit_is_passed_only_by_more_than_it() {
    let fails = |new, limits| {
        let [old, new] = [100, new].map(|wavefronts| run("a.cu", &[("x;", wavefronts)]));
        !Comparison::new(&old, &new).failures(&gate(limits)).is_empty()
    };
    assert!(!fails(105, "5") && fails(106, "5%") && !fails(1, "0") && fails(101, "0"));
    assert!(!fails(150, "wavefronts=50,5") && !fails(150, "sectors=0") && fails(100, "time=5"));
    assert!(["-1", "nan", "", "speed=5"].iter().all(|limit| limit.parse::<Limit>().is_err()));
}

#[test]
fn what_cannot_be_compared_does_not_pass() {
    let old = run("a.cu", &[("x;", 9)]);
    let ended = |exit| Report { exit, ..old.clone() };
    for new in [ended(Exit::Signal(11)), ended(Exit::Status(1)), Report::default(), run("a.cu", &[])] {
        assert_eq!(Comparison::new(&old, &new).failures(&gate("5")).len(), 1);
        assert!(Comparison::new(&old, &new).failures(&Gate::default()).is_empty());
    }
    let unchecked = Gate { new_findings: Some(Severity::Error), ..Gate::default() };
    assert_eq!(Comparison::new(&old, &old).failures(&unchecked).len(), 1);
}

#[test]
fn an_edited_line_is_followed_and_stays_text_in_markdown() {
    let old = run("a.cu", &[("a;", 1), ("b;", 2), ("c;", 3)]);
    let mut new = run("b.cu", &[("// why", 0), ("a;", 1), ("B; // `<b>`", 20), ("c;", 3)]);
    let locations = vec![Location::new("b.cu", 3, "")];
    new.findings.push(Finding { kind: "bad".into(), message: "<img> `*x*`".into(), locations, ..Finding::default() });
    let (comparison, gate) =
        (Comparison::new(&old, &new), Gate { new_findings: Some(Severity::Warning), ..gate("1000") });
    let text = comparison.render(&gate, Format::Markdown);
    assert!(text.contains("- `b.cu:3` (was line 2): wavefronts 2 -> 20\\\n  `` B; // `<b>` ``\n"), "{text}");
    assert!(text.contains(r"bad at `b.cu:3`: \<img\> `*x*`"), "{text}");
    assert_eq!(comparison.failures(&gate), ["the host's code: a new bad finding"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn however_lines_move_only_the_changed_one_is_named(order in Just(Vec::from_iter(0..12u64)).prop_shuffle()) {
        let texts: Vec<_> = (0..12).map(|line| format!("line {line};")).collect();
        let old: Vec<_> = (0..8).map(|line| (&*texts[line as usize], line + 1)).collect();
        let cost = |line| match line { 3 => 99, 8.. => 0, _ => line + 1 };
        let new: Vec<_> = order.iter().map(|&line| (&*texts[line as usize], cost(line))).collect();
        let (old, new) = (run("a.cu", &old), run("moved/b.cu", &new));
        let comparison = Comparison::new(&old, &new);
        let named: Vec<_> = comparison.kernels[0].lines.iter().map(|it| it.0.map(|line| line.unwrap().text)).collect();
        prop_assert_eq!(named, [["line 3;"; 2]]);
    }
}
