//! The little that advice needs to know of an instruction, from its text. It must serve any GPU's code, so unlike
//! the decoder it passes over what it does not know.

use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;
use warpsight_report::{AccessKind, Metric, Space};

pub struct Opcode<'a> {
    name: &'a str,
    modifiers: Vec<&'a str>,
    operands: &'a str,
}

impl<'a> Opcode<'a> {
    pub fn of(sass: &'a str) -> Self {
        let unguarded = if sass.starts_with('@') { sass.split_once(' ').unwrap_or_default().1 } else { sass };
        let (opcode, operands) = unguarded.split_once(' ').unwrap_or((unguarded, ""));
        let mut parts = opcode.split('.');
        Opcode { name: parts.next().unwrap_or_default(), modifiers: parts.collect(), operands }
    }

    fn is(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.name.starts_with(start))
    }

    fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The metric that counts instructions of its kind, if there is one.
    pub fn counted_as(&self) -> Option<Metric> {
        match self.name {
            "DADD" | "DMUL" | "DFMA" | "DSETP" => Some(Metric::Fp64Instructions),
            "F2F" if self.has("F32") && self.has("F64") => Some(Metric::Fp64Conversions),
            "I2F" if self.has("RP") && !self.has("F64") => Some(Metric::IntegerDivisions),
            _ => None,
        }
    }

    /// For an instruction that moves no data.
    pub fn pipe(&self) -> Unit {
        match self.name {
            _ if self.counted_as() == Some(Metric::Fp64Instructions) => Unit::Fp64,
            "MUFU" | "F2F" | "F2I" | "I2F" | "FRND" | "POPC" | "FLO" | "BREV" => Unit::Xu,
            "LDC" | "BAR" | "BRX" | "MATCH" | "REDUX" => Unit::Adu,
            "SHFL" => Unit::Lsu,
            _ if self.name.ends_with("MMA") => Unit::Tensor,
            _ if self.is(&["TEX", "TLD"]) => Unit::Texture,
            _ if self.is(&["FFMA", "FMUL", "FADD", "IMAD", "HFMA", "HADD", "HMUL"]) => Unit::Fma,
            _ if self.is(&["U"]) => Unit::Uniform,
            _ => Unit::Alu,
        }
    }

    pub fn access(&self, space: Space) -> AccessKind {
        match self.name {
            "LDGSTS" if space == Space::Shared => AccessKind::Store,
            _ if self.is(&["ATOM", "RED"]) => AccessKind::Atomic,
            _ if self.is(&["ST"]) => AccessKind::Store,
            _ => AccessKind::Load,
        }
    }

    /// Per lane.
    pub fn bytes(&self) -> u32 {
        let bits = |modifier: &&str| {
            modifier.trim_start_matches(['U', 'S', 'F']).parse::<u32>().ok().filter(|&it| (8..=256).contains(&it))
        };
        self.modifiers.iter().find_map(bits).map_or(4, |bits| bits / 8)
    }

    /// The stall of a warp that waits for its result, if that takes no fixed time.
    pub fn scoreboard(&self) -> Option<Reason> {
        if self.is(&["LDS", "ATOMS", "S2R"]) || matches!(self.pipe(), Unit::Xu | Unit::Adu | Unit::Lsu) {
            return Some(Reason::ShortScoreboard);
        }
        self.is(&["LD", "ATOM", "TEX", "TLD"]).then_some(Reason::LongScoreboard)
    }

    pub fn registers(&self) -> impl Iterator<Item = u32> {
        let words = self.operands.split(|c: char| !c.is_ascii_alphanumeric());
        words.filter_map(|word| word.strip_prefix('R')?.parse::<u8>().ok().map(u32::from))
    }

    /// For an instruction with a scoreboard.
    pub fn results(&self) -> std::ops::Range<u32> {
        self.registers().next().map_or(0..0, |first| first..first + self.bytes().div_ceil(4))
    }

    /// The offset to which a branch or a call goes.
    pub fn target(&self) -> Option<u64> {
        let last = self.operands.rsplit([' ', ',']).next().filter(|_| self.name == "BRA" || self.is_call())?;
        u64::from_str_radix(last.strip_prefix("0x")?, 16).ok()
    }

    pub fn is_barrier(&self) -> bool {
        self.name == "BAR"
    }

    pub fn is_call(&self) -> bool {
        self.name == "CALL"
    }
}
