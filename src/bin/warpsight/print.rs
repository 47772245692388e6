//! The options of `--print`.

use clap::Args;
use std::path::{Component, Path, PathBuf};
use warpsight_values::print::Request;

#[derive(Args)]
pub struct Printing {
    /// Show what one thread loads, computes and stores on this line
    #[arg(long, value_name = "FILE:LINE", value_parser = file_and_line, conflicts_with = "measure_only")]
    print: Option<(String, u32)>,
    /// The thread for --print [default: 0]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = coordinates, requires = "print")]
    thread: Option<[u32; 3]>,
    /// The block for --print [default: 0]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = coordinates, requires = "print")]
    block_index: Option<[u32; 3]>,
}

impl Printing {
    pub fn request(&self) -> Option<Request> {
        let (file, line) = self.print.clone()?;
        // Line tables have whole paths, of which this must be the end.
        let parts =
            Path::new(&file).components().filter(|part| !matches!(part, Component::CurDir | Component::ParentDir));
        let file = parts.collect::<PathBuf>().to_string_lossy().into_owned();
        Some(Request {
            file,
            line,
            thread: self.thread.unwrap_or_default(),
            block: self.block_index.unwrap_or_default(),
        })
    }
}

fn file_and_line(text: &str) -> Result<(String, u32), &'static str> {
    let parts = text.rsplit_once(':').and_then(|(file, line)| Some((file.to_owned(), line.parse().ok()?)));
    parts.filter(|(file, line)| !file.is_empty() && *line > 0).ok_or("it must be a file and a line, such as app.cu:12")
}

fn coordinates(text: &str) -> Result<[u32; 3], &'static str> {
    const FORM: &str = "it must be one to three numbers from 0, such as 5 or 5,2";
    let given = text.split(',').map(|number| number.trim().parse().map_err(|_| FORM));
    let given = given.collect::<Result<Vec<u32>, _>>()?;
    if given.len() > 3 {
        return Err(FORM);
    }
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(0)))
}
