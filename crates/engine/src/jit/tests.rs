//! Random runs must leave the same registers compiled as interpreted.

use super::*;
use crate::compute;
use std::sync::Arc;
use warpsight_sass::isa::Value;

/// `D` is a register and `W` a pair. `S` is a source, and `N`, `V` and `F` are sources that may be negated, inverted or
/// made absolute. `Q` is a predicate to write, `C` one to read, `K` a shift, and `{a b}` a choice.
const FORMS: &[&str] = &[
    "MOV D, S",
    "CS2R W, SRZ",
    "SEL D, D, S, C",
    "IADD3 D, N, N, N",
    "IADD3 D, Q, N, N, {RZ D}",
    "IADD3 D, Q, Q, N, N, N",
    "IADD3.X D, V, V, V, C, C",
    "IADD3.X D, Q, V, V, V, C, C",
    "VIADD D, D, N",
    "IMAD{ .U32} D, D, {S 0x1 0x40}, N",
    "IMAD.MOV.U32 D, RZ, RZ, S",
    "IMAD.X D, D, S, V, C",
    "IMAD.WIDE{ .U32} W, D, {S 0x1 0x4 0x40000000 -0x80000000}, {W RZ}",
    "IMAD.WIDE{ .U32} W, D, D, {0x5 -0x5}",
    "IMAD.HI{ .U32} D, D, S, {W RZ}",
    "LEA D, N, N, K",
    "LEA D, Q, N, N, K",
    "LEA.HI D, D, S, D, K",
    "LEA.HI.X D, V, S, D, K, C",
    "LEA.HI.SX32 D, D, S, K",
    "LEA.HI.X.SX32 D, V, S, K, C",
    "SHF{.L .R}{ .W}{.U32 .S32 .U64 .S64}{ .HI} D, D, {K 0x20 0x21 0x3f 0x40 0x55 D}, D",
    "LOP3.LUT D, D, S, D, {0xc0 0x3c 0xe8 0x1b 0xf2}, !PT",
    "LOP3.LUT Q, D, D, S, RZ, {0xc0 0x30}, C",
    "ISETP{.LT .LE .EQ .NE .GE .GT}{ .U32}{.AND .OR .XOR} Q, Q, D, S, C",
    "ISETP{.LT .LE .EQ .NE .GE .GT}{ .U32}{.AND .OR}.EX Q, PT, D, S, C, C",
    "VIMNMX{ .U32} D, D, S, {PT !PT P1}",
    "IABS D, D",
    "POPC D, D",
    "PRMT D, D, {0x7610 0x8880 0x5410 0x9d32 0x0 D}, D",
    "I2F{ .U32}{ .RP .RZ .RM} D, D",
    "F2I{ .FTZ}{ .U32}{ .TRUNC .FLOOR .CEIL}.NTZ D, F",
    "FFMA{ .RZ .RM .RP .FTZ} D, F, F, F",
    "{FADD FMUL}{ .RZ .RM .RP} D, F, F",
    "FSETP{.LT .LE .EQ .NE .GE .GT .NUM .NAN .LTU .LEU .EQU .NEU .GEU .GTU}{.AND .OR} Q, Q, F, F, C",
    "FSEL D, F, F, C",
    "UIADD3 UR4, UP0, UR4, UR5, URZ",
    "UMOV UR5, {0x7 UR4}",
];

const EDGES: [u32; 12] =
    [0, 1, 2, 0x4f00_0000, 0x4f80_0000, !0, 1 << 31, !0 >> 1, 0x3f80_0000, 0x7f80_0000, 0x0080_0000, 0xffc0_0001];

fn pick<'a>(choices: &[&'a str], random: &mut fastrand::Rng) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn operand(kind: &str, random: &mut fastrand::Rng) -> String {
    let register = pick(&["R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7", "RZ"], random);
    match kind {
        "D" => register.into(),
        "W" => pick(&["R0", "R2", "R4", "R6"], random).into(),
        "S" => pick(&[register, register, "UR4", "0x3", "-0x7"], random).into(),
        "N" => format!("{}{register}", pick(&["", "", "-"], random)),
        "V" => format!("{}{register}", pick(&["", "", "~"], random)),
        "F" => pick(&["X", "X", "-X", "|X|", "-|X|"], random).replace('X', register),
        "Q" => pick(&["P0", "P1", "P2", "PT"], random).into(),
        "C" => pick(&["P0", "!P1", "P2", "PT", "!PT"], random).into(),
        "K" => format!("{:#x}", random.u32(..32)),
        other => other.into(),
    }
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let mut form = pick(FORMS, random).to_owned();
    while let (Some(open), Some(close)) = (form.find('{'), form.find('}')) {
        let choice = pick(&form[open + 1..close].split(' ').collect::<Vec<_>>(), random).to_owned();
        form.replace_range(open..=close, &choice);
    }
    let (name, operands) = form.split_once(' ').unwrap();
    let operands: Vec<_> = operands.split(", ").map(|kind| operand(kind, random)).collect();
    let guards: &[&str] = if name.starts_with('U') { &["", "@UP0 "] } else { &["", "", "@P0 ", "@P0 ", "@!P1 "] };
    format!("{}{name} {}", pick(guards, random), operands.join(", "))
}

fn step(instruction: &Instruction, layout: &mut Layout) -> Step {
    let handler = match instruction.op {
        Op::Integer(op) => compute::integer(op, layout),
        Op::Float(op) => compute::float(op, layout),
        Op::Convert(op) => compute::convert(op, layout),
        ref other => panic!("{}: {other:?}", instruction.text),
    };
    Step::new(instruction.guard, Work::Compute(handler))
}

fn random_registers(layout: &Layout, seed: u64) -> Registers {
    let mut random = fastrand::Rng::with_seed(seed);
    let word = |value: &Value| if let Value::Immediate(bits) = *value { bits } else { 0 };
    let pool: Arc<[Row]> = layout.pool.iter().map(|value| Row::splat(word(value))).collect();
    let mut registers = Registers::new(layout, pool);
    for dst in (0..9).filter_map(|number| layout.existing_dst(Reg::Lane(number))) {
        let row = Row::from_fn(|_| if random.bool() { EDGES[random.usize(..EDGES.len())] } else { random.u32(..) });
        registers.write(dst, ALL, row);
    }
    for index in 0..3 {
        registers.set(Pred { index, negated: false }.into(), ALL, random.u32(..));
    }
    registers
}

fn contents(registers: &Registers, layout: &mut Layout) -> (Vec<Row>, Vec<Mask>) {
    let all = (0..9).map(Reg::Lane).chain([Reg::Uniform(4), Reg::Uniform(5)]);
    let rows = all.filter_map(|reg| layout.existing_dst(reg)).map(|dst| *registers.row(dst.slot()));
    (rows.collect(), Pred::each_of(0x1ff).map(|pred| registers.test(pred.into())).collect())
}

#[test]
fn compiled_runs_do_what_their_handlers_do() {
    let mut random = fastrand::Rng::with_seed(1);
    for seed in 0..20_000 {
        let texts: Vec<_> =
            (0..random.usize(1..if seed % 16 == 0 { 60 } else { 5 })).map(|_| random_text(&mut random)).collect();
        let instructions: Vec<_> = texts.iter().map(|text| warpsight_sass::decode(text, 0, 0)).collect();
        let mut layout = Layout::default();
        let mut steps: Vec<_> = instructions.iter().map(|instruction| step(instruction, &mut layout)).collect();
        let Some(compiled) = Compiled::new(&mut steps, &instructions.iter().collect::<Vec<_>>(), &mut layout) else {
            return assert_ne!(warpsight_lanes::simd_level(), Some("avx512"));
        };

        for active in [ALL, random.u32(1..)] {
            let (mut expected, mut expected_off) = (random_registers(&layout, seed), 0);
            for step in &steps {
                let enabled = step.guard.map_or(active, |guard| active & expected.test(guard));
                expected_off += u64::from((active & !enabled).count_ones());
                if let (Work::Compute(handler), 1..) = (&step.work, enabled) {
                    handler(&mut expected, enabled);
                }
            }

            let (mut got, mut off) = (random_registers(&layout, seed), vec![[0; 2]; compiled.guarded.len()]);
            let (thread_indices, predicated_off) = (&[Row::ZERO; 3], off.as_mut_ptr());
            let surroundings = Surroundings { steps: steps.as_ptr(), thread_indices, block: [0; 4], predicated_off };
            // SAFETY: all are of this one program.
            unsafe { compiled.run(steps[0].run.unwrap(), &mut got, active, &surroundings) };
            assert_eq!(contents(&got, &mut layout), contents(&expected, &mut layout), "{active:x} {texts:#?}");
            let got_off = compiled.guarded.iter().zip(&off).map(|(sites, sums)| sites.len() as u64 * sums[0]);
            assert_eq!(got_off.sum::<u64>(), expected_off, "{texts:#?}");
        }
    }
}
