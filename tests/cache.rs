//! The cache never runs old or damaged code, stays within its limit, and lists only what is launched.

use crate::common::{Run, TOOL, command, files, finish, run, warpsight};
use std::path::{Path, PathBuf};
use std::process::Command;

const PRINTS_VALUE: &str = "#include <stdio.h>\nint main() { printf(\"%d\", VALUE); }\n";

fn run_in(folder: &Path, arguments: &[&str]) -> Command {
    let mut tool = command(TOOL);
    tool.current_dir(folder).arg("run").args(arguments);
    tool
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let ran = finish(command);
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    ran.stdout
}

fn write(path: PathBuf, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

#[test]
fn a_new_header_that_hides_another_is_noticed() {
    let main = format!("#include \"lib/value.h\"\n{PRINTS_VALUE}");
    let folder = files("hidden header", &[("main.cpp", main.as_bytes()), ("last/lib/value.h", b"#define VALUE 1")]);
    let mut tool = run_in(&folder, &["main.cpp", "-Ifirst", "-Xcompiler", "-Isecond", "-isystem", "last"]);
    assert_eq!(printed(&mut tool), "1");
    write(folder.join("second/lib/value.h"), "#define VALUE 2");
    assert_eq!(printed(&mut tool), "2");
    write(folder.join("lib/value.h"), "#define VALUE 3");
    assert_eq!(printed(&mut tool), "3");
    std::fs::remove_dir_all(folder.join("lib")).unwrap();
    assert_eq!(printed(&mut tool), "2");
}

#[test]
fn a_new_answer_of_has_include_is_noticed() {
    for (test, condition) in [("literal", "\"extra.h\""), ("computed", "EXTRA")] {
        let main = format!(
            "#define EXTRA \"extra.h\"\n#if __has_include({condition})\n#define VALUE 1\n#else\n#define VALUE 0\n#endif\n\
             {PRINTS_VALUE}"
        );
        let folder = files(&format!("has_include {test}"), &[("main.cpp", main.as_bytes())]);
        let mut tool = run_in(&folder, &["main.cpp"]);
        assert_eq!(printed(&mut tool), "0");
        write(folder.join("extra.h"), "");
        assert_eq!(printed(&mut tool), "1");
        std::fs::remove_file(folder.join("extra.h")).unwrap();
        assert_eq!(printed(&mut tool), "0");
    }
}

#[test]
fn a_header_that_only_device_code_includes_is_noticed() {
    let main = b"#include <cstdio>\n#ifdef __CUDA_ARCH__\n#include \"value.h\"\n#else\n#define VALUE 0\n#endif\n\
                 __global__ void show() { printf(\"%d\", VALUE); }\n\
                 int main() { show<<<1, 1>>>(); cudaDeviceSynchronize(); }";
    let folder = files("device header", &[("main.cu", main)]);
    for value in ["1", "2"] {
        write(folder.join("value.h"), &format!("#define VALUE {value}"));
        assert_eq!(printed(&mut run_in(&folder, &["main.cu"])), value);
    }
}

#[test]
fn a_changed_file_of_options_is_noticed() {
    let folder = files("options file", &[("main.cpp", PRINTS_VALUE.as_bytes())]);
    for value in ["1", "22"] {
        write(folder.join("options"), &format!("-DVALUE={value}"));
        assert_eq!(printed(&mut run_in(&folder, &["main.cpp", "--options-file", "options"])), value);
    }
}

#[test]
fn a_rebuilt_or_hidden_library_is_noticed() {
    let main = format!("int value();\n#define VALUE value()\n{PRINTS_VALUE}");
    let folder = files("rebuilt library", &[("main.cpp", main.as_bytes())]);
    let build_library = |subfolder: &str, value: u32| {
        write(folder.join(subfolder).join("value.cpp"), &format!("int value() {{ return {value}; }}"));
        let script = "g++ -c value.cpp && ar rcs libvalue.a value.o";
        printed(command("sh").current_dir(folder.join(subfolder)).args(["-c", script]));
    };
    let mut by_variable = run_in(&folder, &["main.cpp", "-lvalue"]);
    by_variable.env("LIBRARY_PATH", "first:second");
    let mut by_flag = run_in(&folder, &["main.cpp", "-Xlinker", "-Lsecond,-lvalue"]);
    for value in [1, 2] {
        build_library("second", value);
        assert_eq!(printed(&mut by_variable), value.to_string());
        assert_eq!(printed(&mut by_flag), value.to_string());
    }
    build_library("first", 3);
    assert_eq!(printed(&mut by_variable), "3");
}

fn entries(shelf: PathBuf) -> Vec<PathBuf> {
    let mut entries: Vec<_> = shelf.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.retain(|entry| entry.is_dir());
    entries.sort();
    entries
}

/// One test, as a new cache must first build the stand-in.
#[test]
fn entries_are_reused_rebuilt_if_damaged_and_evicted_past_the_limit() {
    let cache = files("own cache", &[("programs/mine.txt", b"not an entry")]);
    let nvcc = PathBuf::from(warpsight(&["env", "sh", "-c", "realpath \"$CUDACXX\""]).stdout.trim());
    let toolkit = nvcc.ancestors().nth(2).unwrap().to_str().unwrap();
    let race = |flags: &[&str]| {
        let own = ["--toolkit", toolkit, "--cache", cache.to_str().unwrap(), "--error-exitcode", "9", "--threads", "1"];
        let ran = run("examples/race.cu", &[&own, flags].concat());
        assert_eq!(ran.status, Some(9), "{}", ran.stderr);
        ran.json
    };
    let built_files = || {
        let files = [("objects", "object.o"), ("programs", "race"), ("listings", "listing")];
        files.map(|(shelf, name)| entries(cache.join(shelf))[0].join(name))
    };
    let times = || built_files().map(|file| file.metadata().unwrap().modified().unwrap());

    let first = race(&[]);
    let built_at = times();
    assert_eq!(race(&[]), first);
    assert_eq!(times(), built_at);
    assert_eq!(entries(cache.join("programs")).len(), 1);

    let [object, program, listing] = built_files();
    write(program, "");
    write(listing.clone(), &std::fs::read_to_string(listing).unwrap().replace("STS", "LDS"));
    std::fs::remove_file(object).unwrap();
    assert_eq!(race(&[]), first);

    race(&["-DANOTHER", "--cache-limit", "0"]);
    for shelf in ["objects", "programs", "listings", "runtimes"] {
        assert_eq!(entries(cache.join(shelf)), [] as [PathBuf; 0]);
    }
    assert!(cache.join("programs/mine.txt").exists() && nvcc.exists());
}

/// Its kernels fill 1 MB, and the first one calls one function by name and one through a pointer.
fn large_module() -> String {
    let mut ptx = String::from(
        ".version 7.0\n.target sm_75\n.address_size 64\n\
         .visible .func (.reg .u32 y) named(.reg .u32 x) { add.u32 y, x, 20; }\n\
         .visible .func (.reg .u32 y) pointed(.reg .u32 x) { add.u32 y, x, 300; }\n\
         .visible .global .u64 pointer = pointed;\n\
         .entry calls(.param .u64 to) {\n.reg .u64 a, f;\n.reg .u32 v;\n\
         shape: .callprototype (.reg .u32 _) _ (.reg .u32 _);\n\
         mov.u32 v, 1;\ncall (v), named, (v);\nld.global.u64 f, [pointer];\ncall (v), f, (v), shape;\n\
         ld.param.u64 a, [to];\nst.u32 [a], v;\n}\n",
    );
    for kernel in 0..64 {
        ptx +=
            &format!(".entry filler{kernel}(.param .u64 to) {{\n.reg .u64 a;\n.reg .u32 v;\nld.param.u64 a, [to];\n");
        ptx += &format!("ld.u32 v, [a];\n{}st.u32 [a], v;\n}}\n", "mad.lo.u32 v, v, v, 1;\n".repeat(1000));
    }
    ptx
}

#[test]
fn only_what_is_launched_of_a_large_module_is_listed() {
    let folder = files("large module", &[("large.ptx", large_module().as_bytes())]);
    let cubin = folder.join("large.cubin");
    let launch = |kernel: &str| -> (Run, Vec<String>) {
        let ran = run(&cubin, &["--kernel", kernel, "--grid", "1", "--block", "1", "--", "u32[1]"]);
        // Code with no line table gets a file for each section of its listing.
        let report = ran.report();
        let own_file = report.sources.keys().find(|file| file.ends_with(&format!("/{kernel}.sass"))).unwrap();
        let listed = Path::new(own_file).parent().unwrap().read_dir().unwrap();
        let names = listed.map(|file| file.unwrap().file_name().into_string().unwrap());
        (ran, names.filter(|name| name.starts_with("filler")).collect())
    };
    // As relocatable code, each function has a section of its own.
    for flags in [&["-cubin"][..], &["-cubin", "-rdc=true"]] {
        let mut nvcc = command(TOOL);
        nvcc.args(["env", "env", "-u", "NVCC_APPEND_FLAGS", "nvcc", "-arch=sm_90"]).args(flags);
        printed(nvcc.arg(folder.join("large.ptx")).arg("-o").arg(&cubin));
        let (ran, fillers) = launch("calls");
        assert_eq!(ran.stdout, "argument 1: 321\n", "{}", ran.stderr);
        assert_eq!(fillers, [] as [String; 0]);
        assert_eq!(launch("filler7").1, ["filler7.sass"]);
    }
}
