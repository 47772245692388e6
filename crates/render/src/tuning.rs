//! The ranking of `warpsight tune`.

use crate::{BAD, BOLD, DIM, GOOD, bounds, printable};
use anstyle::Style;
use std::fmt::{self, Display, Formatter};
use warpsight_report::measured::duration;
use warpsight_report::tuning::{FailureKind, Results, Tuning, Variant};
use warpsight_report::words::{counted, number};

pub struct TuningTable<'a>(pub &'a Tuning);

struct Column {
    heading: String,
    is_figure: bool,
    /// One for each variant.
    cells: Vec<String>,
}

impl Display for TuningTable<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let tuning = self.0;
        let variants = counted(tuning.variants.len() as u64, "variant");
        match &tuning.measured_on {
            Some(gpu) => writeln!(f, "\n{variants}, by their kernels' median time on a real {}\n", printable(gpu))?,
            None => writeln!(f, "\n{variants}, by their kernels' modelled time\n")?,
        }
        let columns = columns(tuning);
        writeln!(f, "{DIM}{}{DIM:#}", row(&columns, |column| &column.heading))?;
        for (index, variant) in tuning.variants.iter().enumerate() {
            let style = if variant.is_sound() { Style::new() } else { BAD };
            writeln!(f, "{style}{}{style:#}", row(&columns, |column| &column.cells[index]))?;
        }
        writeln!(f)?;
        for variant in &tuning.variants {
            let failure = variant.failure.as_ref().map(|failure| &failure.message);
            if let Some(detail) = failure.or(variant.results_note.as_ref()) {
                writeln!(f, "{}: {}", printable(&variant.label()), printable(detail))?;
            }
        }
        tuning.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))?;
        match tuning.best() {
            Some(best) => writeln!(f, "{BOLD}best{BOLD:#}: {GOOD}{}{GOOD:#}", printable(&best.label())),
            None if tuning.variants.iter().any(is_not_run) => writeln!(f, "{BAD}no variant can be named best{BAD:#}"),
            None => writeln!(f, "{BAD}no variant ran without a failure{BAD:#}"),
        }
    }
}

fn is_not_run(variant: &Variant) -> bool {
    variant.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::NotRun)
}

fn row(columns: &[Column], text_of: impl Fn(&Column) -> &String) -> String {
    let mut row = String::new();
    for column in columns {
        let width = column.cells.iter().chain([&column.heading]).map(|cell| cell.chars().count()).max().unwrap_or(0);
        let text = text_of(column);
        row += &if column.is_figure { format!("  {text:>width$}") } else { format!("  {text:<width$}") };
    }
    row.trim_end().into()
}

/// A column with nothing in it is left out. The figures of a kernel are those of each variant's longest.
fn columns(tuning: &Tuning) -> Vec<Column> {
    let mut columns = Vec::new();
    let mut add = |heading: &str, is_figure, cell: &dyn Fn(&Variant) -> Option<String>| {
        let cells: Vec<_> = tuning.variants.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            let cells = cells.into_iter().map(|cell| printable(cell.as_deref().unwrap_or("-"))).collect();
            columns.push(Column { heading: printable(heading), is_figure, cells });
        }
    };
    for (index, setting) in tuning.variants.iter().take(1).flat_map(|variant| &variant.settings).enumerate() {
        add(&setting.name, true, &|variant| Some(variant.settings.get(index)?.value.clone()));
    }
    add("measured", true, &|variant| Some(duration(variant.measured_nanoseconds?.median)));
    add("modelled", true, &|variant| variant.modelled_nanoseconds.map(duration));
    add("vs best", true, &|variant| Some(format!("{:.2}x", variant.relative_time?)));
    add("longest kernel", false, &|variant| {
        let name = variant.kernels.first().filter(|_| variant.kernels.len() > 1)?.name.split('<').next();
        name.map(String::from)
    });
    add("bound by", false, &|variant| Some(bounds::name(variant.kernels.first()?.bound)));
    add("registers", true, &|variant| Some(variant.kernels.first()?.registers.to_string()));
    add("shared bytes", true, &|variant| Some(number(variant.kernels.first()?.shared_bytes.into())));
    add("occupancy", true, &|variant| Some(format!("{:.0}%", 100.0 * variant.kernels.first()?.occupancy)));
    add("results", false, &|variant| Some(mark(variant)));
    columns
}

fn mark(variant: &Variant) -> String {
    match &variant.failure {
        Some(failure) if variant.results == Results::Different => {
            format!("{}, and {}", failure.kind.description(), variant.results.description())
        }
        Some(failure) => failure.kind.description().into(),
        None => variant.results.description().into(),
    }
}
