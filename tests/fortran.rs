//! CUDA Fortran programs, built and run.

use crate::common::{ROOT, TOOL, command, files, finish, programs, run, score, warpsight};
use std::path::PathBuf;

const SQUARES: &str = "module m
contains
  attributes(global) subroutine square(a)
    integer :: a(4)
    a(threadidx%x) = threadidx%x &
      ** 2
  end subroutine
end module
program p
  use m
  integer, device :: d(4)
  integer :: h(4)
  call square<<<1, 4>>>(d)
  h = d
  print '(4i3)', h
end program
";

fn suite() -> Vec<PathBuf> {
    [programs("conformance/fortran", "cuf"), programs("conformance/questions", "cuf")].concat()
}

#[test]
fn the_suite_has_the_counters_and_the_bugs_of_its_twins() {
    score(&["counters"], suite());
    score(&["checks"], suite());
}

#[test]
fn advice_is_given_in_fortran() {
    score(&["advice"], suite());
    let run = run("conformance/questions/tile_load.cuf", &[]);
    run.says("threadIdx%x").says("first subscript").says("columns of `s`");
    assert!(run.report().findings.iter().all(|it| it.kernel.as_ref().is_none_or(|name| name.contains("x_second"))));
}

#[test]
fn fix_inserts_barriers_and_pads_arrays() {
    let read = |path: &str| std::fs::read_to_string(format!("{ROOT}/conformance/{path}")).unwrap();
    let [race, flip] = ["questions/derivative_race.cuf", "fortran/double_tile_flip.cuf"].map(read);
    let small = flip.replace("n = 2048", "n = 512");
    let folder = files("fortran-fix", &[("race.cuf", race.as_bytes()), ("flip.cuf", small.as_bytes())]);
    let fixed = |name: &str| {
        warpsight(&["fix", folder.join(name).to_str().unwrap(), "--write"]).says("1 repair written");
        std::fs::read_to_string(folder.join(name)).unwrap()
    };
    assert_eq!(fixed("flip.cuf"), small.replace("tile(32, 32)", "tile(33, 32)"));
    assert_eq!(fixed("race.cuf"), race.replace("end if\n", "end if\n    call syncthreads()\n"));
    let (ours, theirs) =
        (run(folder.join("race.cuf"), &[]), run("conformance/questions/derivative_race_fixed.cu", &[]));
    assert!(ours.errors().is_empty() && ours.stdout.starts_with("norm"));
    assert_eq!(ours.stdout, theirs.stdout);
}

#[test]
fn device_code_computes_what_gfortran_does() {
    let run = run("tests/fortran/agreement.CUF", &["--only", "counters"]);
    let compared = run.stdout.strip_prefix("compared ").and_then(|count| count.trim().parse::<u32>().ok());
    assert!(compared > Some(1600), "{}{}", run.stdout, run.stderr);
}

#[test]
fn the_host_sees_device_data_as_it_would_with_nvfortran() {
    let run = run("tests/fortran/host.cuf", &["tests/fortran/data.f90", "-cuda", "--only", "checks"]);
    assert_eq!(
        run.stdout.split_whitespace().collect::<Vec<_>>(),
        ["before", "thread", "2100%", "done"],
        "{}",
        run.stderr
    );
    assert!(run.report().findings.is_empty(), "{}", run.stderr);
}

#[test]
fn fortran_launches_and_calls_cuda_cpp() {
    let cpp = "extern \"C\" __global__ void Fill(int *a, int v) { a[threadIdx.x] = v; }\n\
               extern \"C\" __device__ int twice(int a) { return 2 * a; }\n";
    let fortran = "interface
        attributes(global) subroutine fill(a, v) bind(c, name='Fill'); integer :: a(*); integer, value :: v; end
        attributes(device) integer function twice(i) bind(c); integer, value :: i; end
        end interface
        integer, device :: d(2)
        call fill<<<1, 2>>>(d, 7)
        !$cuf kernel do
        do i = 1, 2; d(i) = twice(d(i) + i); end do
        print '(2i3)', d
        end";
    let folder = files("fortran-mixed", &[("a.cuf", fortran.as_bytes()), ("b.cu", cpp.as_bytes())]);
    let run = run(folder.join("a.cuf"), &[folder.join("b.cu").to_str().unwrap(), "-rdc=true"]);
    assert_eq!(run.says("not nvfortran's").stdout, " 16 18\n");
}

#[test]
fn findings_have_the_users_names_and_lines() {
    let run = run("tests/fortran/mistakes.cuf", &["--only", "checks"]);
    run.says("`ShiftLeft`").says("`Staging`").says("allocated at mistakes.cuf:13");
    let lines = |kind: &str| {
        let found = run.errors().into_iter().filter(|it| serde_json::to_value(it).unwrap()["kind"] == kind);
        found.flat_map(|it| it.locations).map(|at| at.line).collect::<Vec<_>>()
    };
    assert_eq!(lines("api-error"), [15]);
    assert_eq!(lines("out-of-bounds"), [7]);
}

#[test]
fn how_a_file_is_written_changes_nothing() {
    let shouted = SQUARES.to_uppercase().replace("  ", "\t").replace('\n', "\r\n");
    let untidy = [b"\xef\xbb\xbf! caf\xe9\r\n#define SIZE 4\r\n", shouted.replace("(4)", "(SIZE)").as_bytes()].concat();
    let fixed: String = SQUARES
        .replace("&\n      ", "\n&")
        .lines()
        .map(|line| format!("      {line}\n").replace("      &", "     1"))
        .collect();
    let names = ["mes données/a.CUF", "fixed.f"];
    let folder = files("fortran-forms", &[(names[0], &untidy), (names[1], format!("C old\n{fixed}").as_bytes())]);
    for (name, line) in names.into_iter().zip([7, 6]) {
        let run = run(folder.join(name), &["--only", "counters"]);
        assert_eq!(run.stdout, "  1  4  9 16\n", "{}", run.stderr);
        assert!(
            run.json.contains(name) && run.json.replace(' ', "").contains(&format!("\"line\":{line},")),
            "{}",
            run.json
        );
    }
}

#[test]
fn mistakes_are_shown_at_the_users_line() {
    for (from, to, place, message) in [
        ("h = d", "h = d + missing(", "wrong.cuf:14", "expected an expression"),
        ("print '(4i3)', h", "h = 'text' // 1", "wrong.cuf:15", "concatenation"),
        ("h = d", "h = d + Twice(1, b=2)", "wrong.cuf:14", "procedure `Twice`\n    h = d + Twice(1, b=2)"),
        ("integer :: a(4)", "integer :: a(4, 1)", "wrong.cuf:5", "rank 2 has 1 subscripts"),
    ] {
        let folder = files("fortran-mistakes", &[("wrong.cuf", SQUARES.replace(from, to).as_bytes())]);
        let run = run(folder.join("wrong.cuf"), &[]);
        assert_eq!(run.says(place).says(message).status, Some(125));
    }
}

#[test]
fn a_program_needs_a_main_program() {
    run("tests/fortran/data.f90", &[]).says("none of the files has a main program");
}

#[test]
fn only_a_changed_program_is_compiled_again() {
    let program = SQUARES.replace("print '(4i3)', h", "include 'end.inc'");
    let ending = |marker: &str| {
        format!("character(500) :: me\ncall get_command_argument(0, me)\nprint *, '{marker}', trim(me)\n")
    };
    let built = |marker: &str| {
        let text = format!("block\n{}end block\n", ending(marker));
        let folder = files("fortran-cache", &[("a.cuf", program.as_bytes()), ("end.inc", text.as_bytes())]);
        let printed = run(folder.join("a.cuf"), &["--only", "counters"]).stdout;
        let executable = printed.trim().strip_prefix(marker).unwrap_or_else(|| panic!("{printed}")).to_owned();
        (std::fs::metadata(&executable).unwrap().modified().unwrap(), executable)
    };
    let first = built("one");
    assert_eq!(built("one"), first);
    assert_ne!(built("two").1, first.1);
}

#[test]
fn without_gfortran_only_fortran_is_refused() {
    let folder = files("fortran-absent", &[("a.cuf", SQUARES.as_bytes())]);
    let path = std::env::var_os("PATH").unwrap();
    let compiler = std::env::split_paths(&path).map(|folder| folder.join("g++")).find(|it| it.exists()).unwrap();
    std::os::unix::fs::symlink(compiler, folder.join("g++")).unwrap();
    // Makes sure that the toolkit is there, since pip is about to be hidden too.
    run("examples/race.cu", &["--only", "counters"]);
    let doctor = finish(command(TOOL).env("PATH", &folder).arg("doctor"));
    assert!(doctor.status == Some(0) && doctor.stdout.contains("apt install gfortran"), "{}", doctor.stdout);
    finish(command(TOOL).env("PATH", &folder).arg("run").arg(folder.join("a.cuf"))).says("apt install gfortran");
}

#[test]
fn masks_pointers_optional_arguments_and_sections_compute_what_gfortran_does() {
    let run = run("tests/fortran/constructs.CUF", &["--only", "checks"]);
    assert_eq!(run.stdout, " 110  13\n", "{}", run.stderr);
    assert!(run.report().findings.is_empty(), "{}", run.stderr);
}

#[test]
fn nvfortrans_dialect_and_directives_work() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("output");
    let flags = ["-acc", "-mp", "-traceback", "-ta=tesla:cc60", "-lnvToolsExt", "--", output.to_str().unwrap()];
    let run = run("tests/fortran/dialect.CUF", &flags);
    assert_eq!(run.stdout, " 2\n", "{}", run.stderr);
    assert!(run.errors().is_empty() && run.report().launches.iter().all(|launch| launch.ranges == ["all\\"]));
}

#[test]
fn the_library_modules_reach_their_libraries() {
    let run = run("tests/fortran/libraries.cuf", &["--only", "checks"]);
    assert_eq!(run.stdout, " T   7.   9.  21.  44.   6.\n  10.   0.  -2.   2.\n T T\n", "{}", run.stderr);
    assert!(run.errors().is_empty(), "{}", run.stderr);
}

#[test]
fn a_module_that_gfortran_compiled_can_be_used() {
    let program = SQUARES.replace("  use m\n", "  use m\n  use plain\n").replace("', h", "', h + offset");
    let folder = files("fortran-foreign", &[("a.cuf", program.as_bytes())]);
    let printed = |offset: u32| {
        std::fs::write(folder.join("plain.f90"), format!("module plain\ninteger, parameter :: offset = {offset}\nend"))
            .unwrap();
        finish(command("gfortran").current_dir(&folder).args(["-c", "plain.f90"]));
        run(folder.join("a.cuf"), &["--only", "counters"]).stdout
    };
    assert_eq!(printed(1), "  2  5 10 17\n");
    assert_eq!(printed(2), "  3  6 11 18\n");
}

#[test]
fn shared_arrays_that_are_sized_at_run_time_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let run = run("tests/fortran/dynamic_arrays.cuf", &["--html", page.to_str().unwrap()]);
    run.says("a write of `first` races").says("write by thread x=1 of block x=1").says("each store of `second`");
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("b(i) = row(i + 1)") && !page.contains("row[i + 1]"));
}

#[test]
fn reading_a_pinned_array_before_its_copy_is_done_is_a_race() {
    let early = "use cudafor\ninteger, device :: d(64)\ninteger, pinned, allocatable :: h(:)\ninteger(8) :: stream\n\
                 allocate(h(64))\nd = 1\ni = cudaStreamCreate(stream)\ni = cudaMemcpyAsync(h, d, 64, stream)\nprint *, sum(h)\nend\n";
    let run = run(files("fortran-pinned", &[("a.cuf", early.as_bytes())]).join("a.cuf"), &["--only", "checks"]);
    let errors: Vec<_> = run.errors().into_iter().map(|error| (error.kind, error.locations[0].line)).collect();
    assert_eq!(errors, [("host-race".to_owned(), 9)], "{}", run.stderr);
}

#[test]
fn each_device_has_its_own_module_data() {
    let text = "module m\ninteger, constant :: c\nend\nuse m\nuse cudafor\ninteger, device, allocatable :: d(:)\nc = 1\n\
                do k = 1, 0, -1\ni = cudaSetDevice(k)\nif (k == 1) c = 2\nallocate(d(1))\n!$cuf kernel do\n\
                do i = 1, 1; d(i) = c; end do\nprint '(i2)', d\ndeallocate(d)\nend do\nend\n";
    let program = files("fortran-devices", &[("a.cuf", text.as_bytes())]).join("a.cuf");
    let run = run(program, &["--devices", "2", "--only", "checks"]);
    assert_eq!(run.stdout, " 2\n 1\n", "{}", run.stderr);
}

#[test]
fn a_forall_reads_its_own_subscripts_first_and_a_mask_is_not_taken_for_a_dimension() {
    let ran = |statement: &str| {
        let text = format!(
            "module m\ncontains\nattributes(global) subroutine k(b)\ninteger :: b(3)\n{statement}\nend\nend\n\
             use m\ninteger, device :: d(3)\ninteger :: h(3)\nd = [2, 3, 1]\ncall k<<<1, 1>>>(d)\nh = d\nprint '(3i2)', h\nend\n"
        );
        run(files("fortran-forall", &[("a.cuf", text.as_bytes())]).join("a.cuf"), &["--only", "checks"])
    };
    assert_eq!(ran("forall (i = 1:3) b(b(i)) = i").stdout, " 3 1 2\n");
    ran("b(1:1) = maxloc(b, b < 3)").says("with a mask");
}

#[test]
fn managed_data_that_a_library_writes_through_a_device_dummy_reaches_the_host() {
    let text = "module m\nuse cufft\ncontains\nsubroutine back(plan, c, x)\ninteger :: plan\ncomplex(8), device :: c(:)\n\
                real(8), device :: x(:)\ni = cufftExecZ2D(plan, c, x)\nend\nend\nuse m\nuse cudafor\ninteger :: plan\n\
                real(8), managed, allocatable :: x(:)\ncomplex(8), device :: c(3)\nallocate(x(4))\nx = -1\n\
                c = (0d0, 0d0)\nc(1) = (5d0, 0d0)\ni = cufftPlan1d(plan, 4, CUFFT_Z2D, 1)\ncall back(plan, c, x)\n\
                i = cudaDeviceSynchronize()\nprint '(4f3.0)', x\nend\n";
    let run = run(files("fortran-stale", &[("a.cuf", text.as_bytes())]).join("a.cuf"), &["--only", "checks"]);
    assert_eq!(run.stdout, " 5. 5. 5. 5.\n", "{}", run.stderr);
}
