//! Guesses which closed libraries a build system will ask for, since it must find them before it compiles anything.

use crate::Library;
use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const SOURCES: [&str; 14] = ["cu", "cuh", "cuf", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "cmake", "mk", "inl", "sh"];
const BUILD_FILES: [&str; 6] = ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build", "setup.py"];
/// They hold other people's code.
const SKIPPED_FOLDERS: [&str; 4] = ["site-packages", "dist-packages", "node_modules", "CMakeFiles"];
const MOST_ENTRIES: usize = 20_000;
const LARGEST_FILE: u64 = 4 << 20;
/// Headers of PyTorch's that include those of these libraries.
const PYTORCH_HEADERS: &str = "ATen/cuda/";
const PYTORCH_NEEDS: [Library; 3] = [Library::Cublas, Library::Cusparse, Library::Cusolver];

#[derive(Default)]
struct Needs {
    libraries: BTreeSet<Library>,
    has_seen_cuda: bool,
}

impl Needs {
    fn read(&mut self, text: &str) {
        let text = text.to_ascii_lowercase();
        for library in Library::ALL {
            let uses = |stem: &&str| ["<", "\"", "-l", "cuda::", "cuda_", "'"].map(|before| format!("{before}{stem}"));
            if library.stems().iter().flat_map(uses).any(|written| text.contains(&written)) {
                self.libraries.insert(library);
            }
        }
        if text.contains(&PYTORCH_HEADERS.to_ascii_lowercase()) {
            self.libraries.extend(PYTORCH_NEEDS);
        }
    }

    fn read_file(&mut self, file: &Path) {
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        let is_read =
            SOURCES.iter().any(|known| extension == *known) || BUILD_FILES.iter().any(|name| file.ends_with(name));
        if is_read && file.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
            self.has_seen_cuda |= extension == "cu";
            self.read(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()));
        }
    }

    /// The nearest files first.
    fn read_folders(&mut self, mut folders: VecDeque<PathBuf>) {
        let mut entries_left = MOST_ENTRIES;
        while let Some(folder) = folders.pop_front().filter(|_| entries_left > 0) {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten().take(entries_left) {
                entries_left -= 1;
                let name = entry.file_name().to_string_lossy().into_owned();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    self.read_file(&entry.path());
                } else if !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&&*name) && !is_cache(&entry.path()) {
                    folders.push_back(entry.path());
                }
            }
        }
    }
}

fn is_cache(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists()
}

/// By the command's words and the sources that they name, or else by the sources in the current folder.
/// With no CUDA source to judge by, it is all that have a stand-in.
pub fn libraries_needed_by(command: &[OsString], current_folder: &Path) -> Vec<Library> {
    let mut needs = Needs::default();
    let mut folders = VecDeque::new();
    for word in command.iter().skip(1) {
        let text = word.to_string_lossy();
        needs.read(&text);
        let attached =
            ["-I", "-S", "-C"].iter().find_map(|flag| text.strip_prefix(flag)).filter(|rest| !rest.is_empty());
        let path = current_folder.join(attached.map_or(Path::new(word), Path::new));
        if path.is_dir() {
            folders.push_back(path);
        } else {
            needs.read_file(&path);
        }
    }
    let is_compiler = command.first().is_some_and(|program| Path::new(program).ends_with("nvcc"));
    // A compiler's sources may include the headers beside them, and a build system's may be anywhere.
    if needs.has_seen_cuda || !is_compiler {
        folders.push_back(current_folder.into());
    }
    needs.read_folders(folders);
    if !needs.has_seen_cuda && !is_compiler {
        needs.libraries.extend(Library::WITH_STAND_IN);
    }
    needs.libraries.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_gets_what_its_files_name_or_all_if_they_are_elsewhere() {
        let folder = tempfile::tempdir().unwrap();
        let needs =
            |line: &str| libraries_needed_by(&Vec::from_iter(line.split(' ').map(OsString::from)), folder.path());
        assert_eq!(needs("make"), Library::WITH_STAND_IN);
        assert_eq!(needs("nvcc --version"), []);
        std::fs::create_dir(folder.path().join("src")).unwrap();
        std::fs::write(folder.path().join("src/a.cu"), "// As fast as cuBLAS.\n#include <curand_kernel.h>").unwrap();
        assert_eq!(needs("nvcc src/a.cu -lcufft"), [Library::Cufft, Library::Curand]);
        std::fs::write(folder.path().join("CMakeLists.txt"), "target_link_libraries(a CUDA::cublasLt)").unwrap();
        assert_eq!(needs("cmake -B build"), [Library::Cublas, Library::Curand]);
    }
}
