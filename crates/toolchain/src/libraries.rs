//! NVIDIA's closed libraries, whose headers and link names are fetched when a build needs them.
//!
//! All go into one folder of the cache, which builds search after the toolkit's own. Programs are linked against the
//! real libraries, so they also run with a GPU.

use crate::cache::{Key, remove};
use crate::install::install_wheels;
use crate::library_stand_in::empty_library;
use crate::manifest::files_under;
use crate::tool::wait_for_lock;
use crate::{Cache, Toolkit};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const SHELF: &str = "libraries";
/// The version of CUDA that the wheels belong to, and where they put their files.
const MAJOR_VERSION: u32 = 13;
const IN_WHEEL: &str = "nvidia/cu13";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Library {
    Cublas,
    Cufft,
    Curand,
    Nvml,
    /// These two have no stand-in. PyTorch's headers include theirs.
    Cusparse,
    Cusolver,
}

struct Facts {
    name: &'static str,
    header: &'static str,
    /// Its own first. Those of CUDA 13.0, on which the tests' recordings were made.
    wheels: &'static [&'static str],
    /// How the names of its headers and link names start.
    stems: &'static [&'static str],
    megabytes: u32,
}

impl Library {
    pub const WITH_STAND_IN: [Library; 4] = [Library::Cublas, Library::Cufft, Library::Curand, Library::Nvml];
    pub const ALL: [Library; 6] =
        [Library::Cublas, Library::Cufft, Library::Curand, Library::Nvml, Library::Cusparse, Library::Cusolver];

    fn facts(self) -> Facts {
        let facts = |name, header, wheels, stems, megabytes| Facts { name, header, wheels, stems, megabytes };
        match self {
            Library::Cublas => facts("cuBLAS", "cublas_v2.h", &["nvidia-cublas==13.1.0.3"], &["cublas"], 600),
            Library::Cufft => facts("cuFFT", "cufft.h", &["nvidia-cufft==12.0.0.61"], &["cufft", "cudalibxt"], 290),
            Library::Curand => facts("cuRAND", "curand.h", &["nvidia-curand==10.4.0.35"], &["curand"], 140),
            Library::Nvml => facts("NVML", "nvml.h", &["nvidia-nvml-dev==13.0.87"], &["nvml", "nvidia-ml"], 1),
            Library::Cusparse => {
                let wheels = &["nvidia-cusparse==12.6.3.3", "nvidia-nvjitlink==13.0.88"];
                facts("cuSPARSE", "cusparse.h", wheels, &["cusparse"], 270)
            }
            Library::Cusolver => facts("cuSOLVER", "cusolverDn.h", &["nvidia-cusolver==12.0.4.66"], &["cusolver"], 250),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub fn stems(self) -> &'static [&'static str] {
        self.facts().stems
    }

    /// Those whose header or link name a compiler or linker says that it can't find.
    fn missed_in(complaint: &str) -> Vec<Library> {
        let lines = complaint.lines().filter(|line| line.contains("fatal error: ") || line.contains("cannot find -l"));
        let missed: Vec<_> =
            lines.filter_map(|line| line.split_once("error: ").or(line.split_once("find -l"))).collect();
        let is_missed = |stem: &&str| missed.iter().any(|(_, name)| name.starts_with(stem));
        Library::ALL.into_iter().filter(|library| library.stems().iter().any(is_missed)).collect()
    }
}

/// Where a toolkit gets a library from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Toolkit,
    Fetched,
    NotYetFetched,
    /// The wheels are for another version of CUDA.
    None,
}

impl Cache {
    /// It has `include` and `lib` once a library has been fetched.
    pub fn fetched_libraries(&self) -> PathBuf {
        let wheels = Library::ALL.into_iter().flat_map(|library| library.facts().wheels);
        self.root.join(SHELF).join(Key::default().with_names(wheels).name())
    }

    /// Written last, so that an interrupted run is made good by the next.
    fn receipt(&self, library: Library) -> PathBuf {
        self.fetched_libraries().join(library.name())
    }

    fn has_fetched(&self, library: Library) -> bool {
        self.receipt(library).exists() && self.fetched_libraries().join("include").join(library.facts().header).exists()
    }

    fn fetch(&self, library: Library) -> Result<()> {
        let shelf = self.shelf(SHELF)?;
        let lock = std::fs::File::create(shelf.join("lock"))?;
        wait_for_lock(&lock)?;
        if self.has_fetched(library) {
            return Ok(());
        }
        let Facts { name, wheels, megabytes, .. } = library.facts();
        let (draft, root) = (shelf.join("draft"), self.fetched_libraries());
        eprintln!(
            "warpsight: {name} is needed, so it is being fetched with pip, once (about {megabytes} MB on disk).\n  \
             packages: {}\n  into:     {}\n  \
             They are NVIDIA's, under the CUDA Toolkit licence. --no-download forbids this.",
            wheels.join(" "),
            root.display(),
        );
        install_wheels(wheels, &draft, name)?;
        let unpacked = draft.join(IN_WHEEL);
        for file in files_under(&unpacked)? {
            let place = root.join(file.strip_prefix(&unpacked)?);
            std::fs::create_dir_all(place.parent().unwrap_or(&root))?;
            std::fs::rename(file, &place)?;
            add_link_names(&place)?;
        }
        remove(&draft);
        if library == Library::Nvml {
            add_nvml_stub(&root)?;
        }
        Ok(std::fs::write(self.receipt(library), wheels.join("\n"))?)
    }
}

/// The wheels have only `libcublas.so.13`. The static name leads there too, since only a shared library can be stood in for.
fn add_link_names(file: &Path) -> Result<()> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let Some((stem, _)) = name.split_once(".so.") else { return Ok(()) };
    link_unless_there(Path::new(&*name), &file.with_file_name(format!("{stem}.so")))?;
    std::fs::write(file.with_file_name(format!("{stem}_static.a")), format!("INPUT(-l:{name})\n"))?;
    // The static libraries' common part, which nothing then needs.
    Ok(std::fs::write(file.with_file_name("libculibos.a"), "!<arch>\n")?)
}

/// NVML comes with the driver, so a toolkit has only something to link against.
fn add_nvml_stub(root: &Path) -> Result<()> {
    let header = std::fs::read(root.join("include/nvml.h"))?;
    let header = String::from_utf8_lossy(&header);
    let declared = header.lines().filter_map(|line| line.split_once("DECLDIR ")?.1.split_once('('));
    let functions: BTreeSet<_> =
        declared.filter_map(|(words, _)| words.split([' ', '*']).rfind(|word| word.starts_with("nvml"))).collect();
    let stubs = root.join("lib/stubs");
    std::fs::create_dir_all(&stubs)?;
    empty_library(&stubs, "libnvidia-ml.so.1", functions.into_iter(), false)?;
    link_unless_there(Path::new("libnvidia-ml.so.1"), &stubs.join("libnvidia-ml.so"))
}

fn link_unless_there(original: &Path, link: &Path) -> Result<()> {
    match symlink(original, link) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

/// Gives `folder` a link to each entry of `original` that it lacks, but for `except`.
fn link_entries(original: &Path, folder: &Path, except: &[&str]) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    for entry in std::fs::read_dir(original).into_iter().flatten().flatten() {
        if !except.iter().any(|name| entry.file_name() == *name) {
            link_unless_there(&entry.path(), &folder.join(entry.file_name()))?;
        }
    }
    Ok(())
}

impl Toolkit {
    pub fn supply_of(&self, library: Library) -> Supply {
        if self.include().join(library.facts().header).exists() {
            Supply::Toolkit
        } else if self.major_version() != MAJOR_VERSION {
            Supply::None
        } else if self.cache.has_fetched(library) {
            Supply::Fetched
        } else {
            Supply::NotYetFetched
        }
    }

    pub fn fetch_library(&self, library: Library) -> Result<()> {
        let name = library.name();
        let supply = self.supply_of(library);
        ensure!(
            supply != Supply::None,
            "{name} is not in the toolkit in {}, and only that of CUDA {MAJOR_VERSION} can be fetched: install it \
             there, or give `--toolkit fetched`",
            self.root.display()
        );
        if supply == Supply::NotYetFetched {
            ensure!(self.may_download, "{name} is needed, and downloads are forbidden; name a toolkit that has it");
            self.cache.fetch(library).with_context(|| format!("can't fetch {name}"))?;
        }
        Ok(())
    }

    /// Builds again after each failure for want of a library, once that has been fetched.
    pub(crate) fn fetching_libraries<T>(&self, build: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            let error = match build() {
                Ok(built) => return Ok(built),
                Err(error) => error,
            };
            let mut missed = Library::missed_in(&format!("{error:#}"));
            missed.retain(|&library| matches!(self.supply_of(library), Supply::NotYetFetched | Supply::None));
            if missed.is_empty() {
                return Err(error);
            }
            missed.into_iter().try_for_each(|library| self.fetch_library(library))?;
        }
    }

    /// Where the linker finds the libraries, if they are anywhere.
    pub fn closed_library_folders(&self) -> [PathBuf; 2] {
        [self.libraries(), self.cache.fetched_libraries().join("lib")]
    }

    /// The root of a toolkit for build systems that has all of `whole`, and the libraries that have been fetched.
    /// It keeps its path as more are.
    pub fn with_fetched_libraries(&self, whole: &Path) -> Result<PathBuf> {
        // An installed toolkit has a layout of its own, so a build is told of the libraries by variables.
        if self.root == whole || self.major_version() != MAJOR_VERSION {
            return Ok(whole.into());
        }
        let root = self.cache.shelf(SHELF)?.join(Key::default().with_names([whole]).name());
        let fetched = self.cache.fetched_libraries();
        link_entries(whole, &root, &["bin", "include", "lib", "lib64", ".manifest"])?;
        link_entries(&whole.join("bin"), &root.join("bin"), &[])?;
        for (headers, libraries) in [whole, &fetched].map(|from| (from.join("include"), from.join("lib"))) {
            link_entries(&headers, &root.join("include"), &[])?;
            link_entries(&libraries, &root.join("lib64"), &["stubs"])?;
            link_entries(&libraries.join("stubs"), &root.join("lib64/stubs"), &[])?;
        }
        link_unless_there(Path::new("lib64"), &root.join("lib"))?;
        Ok(root)
    }

    /// The lists of folders in which compilers and CMake must look for the fetched libraries, beside the toolkit in `root`.
    pub fn search_paths_beside(&self, root: &Path) -> Vec<(&'static str, PathBuf)> {
        let fetched = self.cache.fetched_libraries();
        if self.root != root || Library::ALL.iter().all(|&library| self.supply_of(library) != Supply::Fetched) {
            return Vec::new();
        }
        vec![("CPATH", fetched.join("include")), ("LIBRARY_PATH", fetched.join("lib")), ("CMAKE_PREFIX_PATH", fetched)]
    }

    pub(crate) fn is_fetched_library(&self, file: &Path) -> bool {
        file.starts_with(self.cache.root.join(SHELF))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_not_found_counts_as_missed() {
        let complaint = "cufft_test.cu:2:10: fatal error: cublasLt.h: No such file or directory\n\
                         2 | #include <cufft.h>\n/usr/bin/ld: cannot find -lnvidia-ml: No such file or directory";
        assert_eq!(Library::missed_in(complaint), [Library::Cublas, Library::Nvml]);
    }
}
