//! The source pages of an export: instructions with their counts, their lines, and the text of those lines.

use super::SAMPLES;
use super::cells::{Locale, SEPARATOR};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::path::Path;
use warpsight_report::{Instruction, Launch, Metric};

const COLUMNS: [(&str, Metric); 10] = [
    ("Instructions Executed", Metric::Instructions),
    ("Thread Instructions Executed", Metric::ActiveThreads),
    ("Predicated-On Thread Instructions Executed", Metric::EnabledThreads),
    ("Divergent Branches", Metric::DivergentBranches),
    ("L1 Wavefronts Shared", Metric::Wavefronts),
    ("L1 Wavefronts Shared Ideal", Metric::IdealWavefronts),
    ("L1 Tag Requests Global", Metric::GlobalTags),
    ("L2 Theoretical Sectors Global", Metric::GlobalSectors),
    ("L2 Theoretical Sectors Global Ideal", Metric::IdealGlobalSectors),
    ("L2 Theoretical Sectors Local", Metric::LocalSectors),
];
/// Where a column's name after `stall_` is not the metric's.
const STALL_COLUMNS: [(&str, &str); 10] = [
    ("dispatch", "dispatch_stall"),
    ("imc", "imc_miss"),
    ("lg", "lg_throttle"),
    ("long_sb", "long_scoreboard"),
    ("math", "math_pipe_throttle"),
    ("mio", "mio_throttle"),
    ("no_inst", "no_instructions"),
    ("short_sb", "short_scoreboard"),
    ("sleep", "sleeping"),
    ("tex", "tex_throttle"),
];
const SHIPPED_FOLDERS: [&str; 6] =
    ["/usr/include/", "/usr/lib/", "/usr/local/cuda", "/nvidia/cu", "-linux/include/", "Computing Toolkit"];
const SOURCE_ENDINGS: [&str; 12] = ["cu", "cuh", "h", "hpp", "inl", "c", "cc", "cpp", "cxx", "py", "cuf", "f90"];
const MOST_LINES: u32 = 1_000_000;

/// One launch's instructions, by address.
#[derive(Default, PartialEq)]
struct Listing {
    kernel: String,
    /// A page that goes by source line has one part for each file.
    files: BTreeSet<String>,
    instructions: BTreeMap<u64, Instruction>,
}

#[derive(Default)]
pub struct Listings {
    all: Vec<Listing>,
    /// By kernel and address.
    places: HashMap<String, HashMap<u64, (String, u32)>>,
    texts: BTreeMap<String, BTreeMap<u32, String>>,
    /// Those whose whole text is here.
    whole_files: BTreeSet<String>,
    /// What the latest headings and rows have said.
    file: Option<String>,
    line: u32,
    columns: usize,
    address_column: Option<usize>,
    metric_columns: Vec<(usize, String)>,
}

fn metric(column: &str) -> Option<String> {
    match column.strip_prefix("stall_").or(column.strip_prefix(SAMPLES)) {
        Some(reason) if reason.contains(' ') || reason.ends_with("_not_issued") => None,
        Some(reason) => {
            Some(format!("{SAMPLES}{}", STALL_COLUMNS.iter().find(|it| it.0 == reason).map_or(reason, |it| it.1)))
        }
        None => COLUMNS
            .iter()
            .find(|&&(label, name)| column == label || column == name.name())
            .map(|(_, metric)| metric.name().into()),
    }
}

/// An inlined instruction is listed under each line that leads to it. The innermost of the user's is most likely in a
/// header, or else the earliest, as a function comes before its callers.
fn remoteness((file, line): &(String, u32)) -> (bool, u32) {
    (file.ends_with(".cu"), *line)
}

impl Listings {
    /// Returns whether the row is a heading of a source page.
    pub fn add_heading(&mut self, row: &[&str]) -> bool {
        let value = || row.get(1).copied().unwrap_or_default().to_owned();
        let column = |name| row.iter().position(|&cell| cell == name);
        match row[0] {
            "Kernel Name" => {
                self.file = None;
                self.all.push(Listing { kernel: value(), ..Listing::default() });
            }
            "File Path" => self.file = Some(value()),
            "File Name" => {
                self.whole_files.insert(value());
                self.file = Some(value());
            }
            "Function Name" => {
                let file = self.file.clone().unwrap_or_default();
                match self
                    .all
                    .last_mut()
                    .filter(|it| it.kernel == value() && !it.files.is_empty() && !it.files.contains(&file))
                {
                    Some(listing) => drop(listing.files.insert(file)),
                    None => self.all.push(Listing { kernel: value(), files: [file].into(), ..Listing::default() }),
                }
            }
            "Line No" | "Address" | "#" if column("Source").is_some() => {
                (self.columns, self.address_column) = (row.len(), column("Address"));
                self.metric_columns =
                    row.iter().enumerate().filter_map(|(at, name)| Some((at, metric(name)?))).collect();
                // Nsight's window exports one kernel, without its name.
                if self.all.is_empty() && self.address_column.is_some() {
                    self.all.push(Listing { kernel: "kernel".into(), ..Listing::default() });
                }
            }
            _ => return false,
        }
        true
    }

    pub fn add_row(&mut self, row: &[&str], locale: Locale) {
        let file = self.file.as_ref().filter(|file| !SHIPPED_FOLDERS.iter().any(|folder| file.contains(folder)));
        if let (Some(file), Ok(line @ 1..MOST_LINES), Some(text)) =
            (file, row[0].parse(), row.get(1..(row.len() + 2).saturating_sub(self.columns)))
        {
            // The text may hold what looks like the end of a cell.
            let text = text.join(SEPARATOR);
            let known = self.texts.entry(file.clone()).or_default().entry(line).or_default();
            // Beside instructions a line has lost its indentation.
            if text.len() > known.len() {
                *known = text;
            }
            self.line = line;
        }
        let (Some(at), Some(listing)) = (self.address_column, self.all.last_mut()) else { return };
        let address =
            row.get(at).and_then(|cell| u64::from_str_radix(&cell.trim_start_matches("0x").replace(' ', ""), 16).ok());
        let (Some(address), Some(&sass)) = (address, row.get(at + 1)) else { return };
        if let Some(place) = file.filter(|_| self.line > 0).map(|file| (file.clone(), self.line)) {
            let known = self.places.entry(listing.kernel.clone()).or_default().entry(address).or_insert(place.clone());
            *known = std::cmp::min_by_key(known.clone(), place, remoteness);
        }
        listing.instructions.entry(address).or_insert_with(|| {
            let mut instruction = Instruction { sass: sass.into(), ..Instruction::default() };
            for (at, name) in &self.metric_columns {
                instruction
                    .metrics
                    .add(Metric::named(name), row.get(*at).and_then(|cell| locale.number(cell)).unwrap_or(0.0));
            }
            instruction
        });
    }

    /// Gives each launch its instructions, and returns the sources. With no launches, each listing becomes one.
    pub fn add_to(mut self, launches: &mut Vec<Launch>) -> BTreeMap<String, String> {
        // The page that goes by line leaves out instructions that have none, so the other is better.
        let by_line = self.all.iter().all(|it| !it.files.is_empty());
        let mut listings =
            std::mem::take(&mut self.all).into_iter().filter(|it| by_line || it.files.is_empty()).peekable();
        let (mut by_kernel, makes_launches) = (HashMap::<_, VecDeque<_>>::new(), launches.is_empty());
        while let Some(listing) = listings.next() {
            // Some versions print each listing twice.
            listings.next_if_eq(&listing);
            launches.extend(makes_launches.then(|| Launch { kernel: listing.kernel.clone(), ..Launch::default() }));
            by_kernel.entry(listing.kernel.clone()).or_default().push_back(self.instructions(listing));
        }
        for launch in launches {
            let Some(own) = by_kernel.get_mut(&launch.kernel) else { continue };
            launch.instructions =
                if own.len() > 1 { own.pop_front() } else { own.front().cloned() }.unwrap_or_default();
        }
        self.texts.iter().filter_map(|(file, lines)| Some((file.clone(), self.text(file, lines)?))).collect()
    }

    /// Those that ran. One with no line of the user's takes that of the one before.
    fn instructions(&self, listing: Listing) -> Vec<Instruction> {
        let entry = listing.instructions.keys().next().copied().unwrap_or(0);
        let (places, mut place) = (self.places.get(&listing.kernel), None);
        let relative =
            |word: &str| match word.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
                Some(target) if listing.instructions.contains_key(&target) => format!("{:#x}", target - entry),
                _ => word.to_owned(),
            };
        let located = listing.instructions.iter().map(|(address, instruction)| {
            place = places.and_then(|places| places.get(address)).or(place);
            let (file, line) = place.cloned().unzip();
            let sass = instruction.sass.split_whitespace().map(relative).collect::<Vec<_>>().join(" ");
            Instruction { offset: Some(address - entry), sass, file, line, ..instruction.clone() }
        });
        located.filter(|it| it.metrics.get(Metric::Instructions) > 0.0).collect()
    }

    /// Where the export has only some lines, the file here gives the rest, unless it has changed.
    fn text(&self, file: &str, lines: &BTreeMap<u32, String>) -> Option<String> {
        let (path, has_text) = (Path::new(file), lines.values().any(|line| !line.is_empty()));
        let is_source =
            path.extension().is_some_and(|it| SOURCE_ENDINGS.iter().any(|known| it.eq_ignore_ascii_case(known)));
        let is_wanted = is_source && path.is_file() && !(has_text && self.whole_files.contains(file));
        let here = is_wanted
            .then(|| std::fs::read(path).ok())
            .flatten()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let agrees = |text: &String| {
            let own: Vec<_> = text.lines().collect();
            lines.iter().all(|(&at, line)| {
                own.get(at as usize - 1).is_some_and(|own| line.is_empty() || own.trim() == line.trim())
            })
        };
        let exported =
            (1..=*lines.keys().next_back()?).map(|at| format!("{}\n", lines.get(&at).map_or("", |line| line)));
        here.filter(agrees).or_else(|| has_text.then(|| exported.collect()))
    }
}
