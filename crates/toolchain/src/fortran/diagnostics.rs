//! gfortran's errors are about the translation. This puts them in terms of the user's source.

use warpsight_fortran::GENERATED;

struct Diagnostic {
    file: String,
    line: usize,
    message: String,
}

/// `file:line:column: Error: message`. An error with two places has the first on a line of its own.
fn parse(text: &str) -> Option<Diagnostic> {
    let (place, message) = text.split_once(": Error: ").or_else(|| text.split_once(": Fatal Error: "))?;
    let mut parts = place.rsplitn(3, ':').skip(1);
    let line = parts.next()?.parse().ok()?;
    Some(Diagnostic { file: parts.next()?.into(), line, message: message.into() })
}

/// Generated code belongs to the user's statement before it. Its lines are counted from the nearest marker's number.
fn users_place(line: usize, host: &str) -> Option<(String, usize)> {
    let marker = |number: usize| host.find(&format!("# {number} \"{GENERATED}"));
    let before = &host[..(line.saturating_sub(2)..=line).rev().find_map(marker)?];
    before.lines().rev().find_map(|line| {
        let (number, file) = line.strip_prefix("# ")?.strip_suffix('"')?.split_once(" \"")?;
        Some((file.to_owned(), number.parse().ok()?)).filter(|_| !file.starts_with(GENERATED))
    })
}

/// The statement that starts on a line, as the user wrote it.
fn statement(file: &str, line: usize) -> String {
    let bytes = std::fs::read(file).unwrap_or_default();
    let mut lines = Vec::new();
    for text in String::from_utf8_lossy(&bytes).lines().skip(line.saturating_sub(1)).take(8) {
        lines.push(format!("    {:.200}", text.trim().replace(char::is_control, " ")));
        if !text.split('!').next().is_some_and(|code| code.trim_end().ends_with('&')) {
            break;
        }
    }
    lines.join("\n")
}

/// gfortran quotes names in lower case, and points at columns of text that the user never sees.
fn reworded(message: &str, statement: &str) -> String {
    let mut message = message.to_owned();
    for pointer in [" at (1) and (2)", " at (1)", " at (2)", " (1)"] {
        message = message.replace(pointer, "");
    }
    let spelled = |name: &str| {
        let mut words = statement.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let is_meant = |word: &&str| [Some(name), name.strip_suffix("_unit")].contains(&Some(&word.to_lowercase()));
        words.find(is_meant).unwrap_or(name).to_owned()
    };
    let pieces: Vec<_> = message.split('\'').collect();
    if pieces.len() % 2 == 0 {
        return message;
    }
    let piece =
        |(at, piece): (usize, &&str)| if at % 2 == 1 { format!("`{}`", spelled(piece)) } else { (*piece).into() };
    pieces.iter().enumerate().map(piece).collect()
}

pub fn in_users_words(output: &str, host: &str) -> String {
    let mut errors: Vec<_> = output.lines().filter_map(parse).collect();
    for error in errors.iter_mut().filter(|error| error.file.starts_with(GENERATED)) {
        if let Some((file, line)) = users_place(error.line, host) {
            error.file = file;
            error.line = line;
        }
    }
    // An error in what we added to a statement mostly follows from one in the statement.
    let is_about_ours = |error: &Diagnostic| error.message.contains("wsf_") || error.message.contains("'data'");
    if !errors.iter().all(is_about_ours) {
        errors.retain(|error| !is_about_ours(error));
    }
    // gfortran marks the first of two places with a message of its own.
    errors.retain(|error| error.message != "(1)");
    // A module with an error leaves no file for its users.
    if errors.len() > 1 {
        errors.retain(|error| !error.message.starts_with("Cannot open module file"));
    }
    errors.dedup_by(|later, earlier| (&later.file, later.line) == (&earlier.file, earlier.line));
    let shown = |error: &Diagnostic| {
        let statement = statement(&error.file, error.line);
        let message = reworded(&error.message, &statement);
        let message = match is_about_ours(error) {
            true => format!("warpsight does not support this use of device data (gfortran: {message})"),
            false => message,
        };
        format!("{}:{}: {message}\n{statement}", error.file, error.line)
    };
    if errors.is_empty() {
        return format!("gfortran failed:\n{}", output.trim_end());
    }
    errors.iter().map(shown).collect::<Vec<_>>().join("\n")
}
