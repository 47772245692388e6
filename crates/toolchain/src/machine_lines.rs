//! Gives code that has no line table a source: a file for each function, whose lines are its instructions.

use crate::Toolkit;
use crate::cache::Key;
use anyhow::Result;
use std::path::Path;

const EXTENSION: &str = ".sass";
const HEADING: &str = "\t.section\t.text.";
const LONGEST_NAME: usize = 80;

pub fn is_machine_listing(file: &str) -> bool {
    file.ends_with(EXTENSION)
}

impl Toolkit {
    /// The listing of a cubin, or of the sections that hold these symbols, in which every instruction has a line.
    /// `name` makes a function's name readable.
    pub fn listing_with_lines(
        &self,
        cubin: &[u8],
        symbols: Option<&[usize]>,
        name: impl Fn(&str) -> String,
    ) -> Result<String> {
        let listing = self.listing(cubin, symbols)?;
        if listing.contains("//## File") {
            return Ok(listing);
        }
        let key = Key::default().with(&listing);
        let folder = self.cache.path_of("sass", &key);
        let (annotated, files) = annotate(&listing, &folder, name);
        self.cache.entry("sass", &key, |draft| {
            files.iter().try_for_each(|(file, text)| Ok(std::fs::write(draft.join(file), text)?))
        })?;
        Ok(annotated)
    }
}

/// The listing with lines, and the name and text of each file that it refers to.
fn annotate(listing: &str, folder: &Path, name: impl Fn(&str) -> String) -> (String, Vec<(String, String)>) {
    let (mut annotated, mut files, mut count) = (String::new(), Vec::<(String, String)>::new(), 0);
    let mut taken = std::collections::HashMap::<_, u32>::new();
    for line in listing.lines() {
        if let Some(rest) = line.strip_prefix(HEADING) {
            let function = name(rest.split(',').next().unwrap_or_default());
            let is_safe = |c: &char| c.is_ascii_alphanumeric() || "_<>,:".contains(*c);
            let stem: String = function.chars().filter(is_safe).take(LONGEST_NAME).collect();
            let namesakes = taken.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
            let number = if *namesakes > 1 { format!("-{namesakes}") } else { String::new() };
            files.push((format!("{stem}{number}{EXTENSION}"), String::new()));
            count = 0;
        }
        let instruction = line.trim().strip_prefix("/*").and_then(|rest| rest.rsplit_once(';')?.0.split_once("*/"));
        if let Some(((offset, instruction), (file, text))) = instruction.zip(files.last_mut()) {
            *text += &format!("+0x{offset}  {}\n", instruction.trim());
            count += 1;
            annotated += &format!("\t//## File \"{}\", line {count}\n", folder.join(file).display());
        }
        annotated.extend([line, "\n"]);
    }
    (annotated, files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_get_files_of_their_own() {
        let section =
            "\t.section\t.text.k,\"ax\"\n/*0000*/ NOP ; /* 0x1 */\n/* 0x2 */\n/*0010*/ EXIT ; /* 0x3 */\n/* 0x4 */\n";
        let (annotated, files) = annotate(&section.repeat(2), Path::new("/c"), |name| format!("a/{name}"));
        assert_eq!(files[1], ("ak-2.sass".into(), "+0x0000  NOP\n+0x0010  EXIT\n".into()));
        assert!(annotated.contains("/* 0x2 */\n\t//## File \"/c/ak.sass\", line 2\n/*0010*/"));
    }
}
