use super::super::fixture::Fixture;
use super::*;
use warpsight_report::{AccessKind, Metric, Space};

/// The help and the repaired text, where lanes read `bytes` each, `stride` bytes apart, and write side by side.
fn relaid(name: &str, text: &str, size: u64, bytes: u32, stride: u64) -> Option<(String, Option<String>)> {
    let mut fixture = Fixture::new(name, text);
    if text.contains("extern") {
        fixture.launch().metrics.count(Metric::DynamicShared, size);
    } else {
        fixture.kernel().shared_arrays.insert("tile".into(), size);
    }
    let line = 1 + text.lines().position(|line| line.contains("__shared__")).unwrap() as u32;
    fixture.access(line, Space::Shared, AccessKind::Load, bytes, |lane| lane * stride % size);
    fixture.access(line, Space::Shared, AccessKind::Store, bytes, |lane| lane * u64::from(bytes));
    let search = |case: &Case| {
        let accesses: Vec<_> = case.accesses(Space::Shared).collect();
        best_layout(case, &Array::find(case, "tile", &accesses)?)
    };
    Some((fixture.with_case(search)?.help, fixture.repaired(|case| search(case)?.fix)))
}

fn kernel(before: &str, body: &str) -> String {
    format!("{before}\n__global__ void k(int r, int c) {{\n  {body}\n}}")
}

#[track_caller]
fn assert_has(text: Option<String>, parts: &[&str]) {
    let text = text.expect("a repair");
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn a_tile_that_ldmatrix_reads_is_padded_by_a_whole_row_of_16_bytes() {
    let text = "#define VEC(x) (reinterpret_cast<uint4*>(&(x))[0])\n\
        #define LDSM(a, p) asm volatile(\"ldmatrix.sync.aligned.x1.m8n8.shared.b16 {%0}, [%1];\" : \"=r\"(a) : \"r\"(p))\n\
        template <class T, int PAD> __global__ void k(int r, int c) {\n  __shared__ T tile[16][128 + PAD];\n  \
        VEC(tile[r][c]) = v;\n  unsigned p = __cvta_generic_to_shared(&tile[r][c]);\n  LDSM(a, p);\n}";
    let (help, repaired) = relaid("k<__half, 0>", text, 4096, 16, 256).unwrap();
    assert!(help.starts_with("pad each row by 8 elements (no conflicts left"), "{help}");
    assert_has(repaired, &["tile[16][128 + PAD + 8];"]);
}

#[test]
fn a_wide_access_that_did_not_run_stays_aligned() {
    let text =
        kernel("", "__shared__ float tile[32][32];\n  if (r) *(float4 *)&tile[r][4 * c] = v;\n  x = tile[r][c];");
    assert_has(relaid("k", &text, 4096, 4, 128).unwrap().1, &["tile[32][32 + 4];"]);
}

#[test]
fn a_constant_that_other_code_uses_as_a_bound_is_not_raised() {
    let raised = |other: &str| {
        let body = "__shared__ float tile[32][30 + HALO];\n  float *p = &tile[0][0] + r * (30 + HALO);\n  x = p[c];";
        let text = kernel(&format!("const int HALO = 2;\n{other}"), body);
        relaid("k", &text, 4096, 4, 128).and_then(|(_, text)| text).is_some_and(|text| text.contains("HALO = 3"))
    };
    assert!(raised(""));
    assert!(!raised("void blur() { for (int k = 0; k < HALO; k++) x++; }"));
}

#[test]
fn an_element_of_unknown_size_is_padded_in_bytes() {
    let text = kernel("", "__shared__ Real tile[N][N];\n  x = tile[r][c];");
    assert_has(relaid("k", &text, 8192, 8, 256).unwrap().1, &["tile[N][N + 8 / sizeof(Real)];"]);
}

#[test]
fn wmma_is_told_the_new_length_of_a_row() {
    let text = kernel("", "__shared__ half tile[64][64];\n  wmma::load_matrix_sync(a, &tile[r][0], 64);");
    assert_has(relaid("k", &text, 8192, 16, 128).unwrap().1, &["tile[64][64 + 8];", "&tile[r][0], 64 + 8)"]);
}

#[test]
fn an_address_is_followed_into_helpers_and_row_pointers() {
    let helper = "__device__ float4 load(const float *p) { return *reinterpret_cast<const float4 *>(p); }";
    for body in ["x = load(&tile[r][c]);", "float *row = tile[r]; x = row[c];", "atomicAdd(&tile[0][0], 1);"] {
        let text = kernel(helper, &format!("__shared__ float tile[32][32];\n  {body}"));
        assert_has(relaid("k", &text, 4096, 16, 128).unwrap().1, &["tile[32][32 + 4];"]);
    }
}

#[test]
fn code_that_may_count_on_the_layout_gets_advice_but_no_edit() {
    let helpers = "__device__ float below(float *p) { return *(p + 32); }\n#define NEXT(x) *(&x + 32)";
    for body in [
        "float *flat = &tile[0][0]; x = flat[c];",
        "float *row = tile[r]; x = row[c * 32];",
        "x = below(&tile[r][c]);",
        "x = NEXT(tile[r][c]);",
        "x = unknown(&tile[r][c]);",
        "x = ((float *)tile)[c];",
        "unsigned p = __cvta_generic_to_shared(&tile[r][c]); asm(\"cp.async.bulk [%0];\" :: \"r\"(p));",
    ] {
        let text = kernel(helpers, &format!("__shared__ float tile[32][32];\n  {body}"));
        let (help, repaired) = relaid("k", &text, 4096, 4, 128).unwrap();
        assert!(help.contains("through a pointer") && repaired.is_none(), "{body}: {help}");
    }
}

#[test]
fn a_swizzle_in_a_template_stays_within_any_row() {
    let text = "template <int W> __global__ void k(int r, int c) {\n  __shared__ float tile[384][W];\n  x = tile[r][c + 1];\n}";
    assert_has(relaid("k<32>", text, 49152, 4, 128).unwrap().1, &["tile[r][(c + 1) ^ (W % 32 ? 0 : r % 32)]"]);
}

#[test]
fn a_flat_array_is_padded_through_its_subscripts() {
    let text = kernel("#define W 32", "__shared__ float tile[W * W];\n  tile[(r + 1) * W + c] = tile[c + W * r];");
    let expected = ["tile[W * (W + 1)];", "tile[(r + 1) * (W + 1) + c] = tile[c + (W + 1) * r];"];
    assert_has(relaid("k", &text, 4096, 4, 128).unwrap().1, &expected);
}

#[test]
fn a_flat_array_whose_columns_overrun_is_swizzled() {
    let text = kernel("", "__shared__ float tile[1024];\n  tile[r * 32 + threadIdx.x] = tile[c * 32 + r];");
    let expected = ["[](unsigned i) { return i ^ (i / 32 % 32); };", "= tile[tile_index(c * 32 + r)];"];
    assert_has(relaid("k", &text, 4096, 4, 128).unwrap().1, &expected);
}

#[test]
fn a_dynamic_array_is_swizzled_with_the_pointers_into_it() {
    let declaration = "extern __shared__ char tile[];\n  float *a = (float *)tile;\n  float *b = &a[c];";
    let text = kernel("", &format!("{declaration}\n  a[r] = b[r << 5];"));
    assert_has(
        relaid("k", &text, 4096, 4, 128).unwrap().1,
        &["&a[c];", "a[a_index(r)] = a[a_index(b - a + (r << 5))];"],
    );
    for escape in ["unknown(b);", "b = elsewhere;", "int *words = (int *)b;"] {
        assert!(relaid("k", &kernel("", &format!("{declaration}\n  {escape}")), 4096, 4, 128).is_none(), "{escape}");
    }
}

#[test]
fn the_programs_own_padding_is_raised_where_the_launch_sees_it() {
    let text = "template <int PAD> __global__ void k(int r, int c) {\n  extern __shared__ half tile[];\n  \
        half *a = tile;\n  unsigned base = __cvta_generic_to_shared(a);\n  LDSM(x, base + (r * (64 + PAD) + c) * 2);\n}\n\
        void other() { constexpr int PAD = 0; }\n\
        void launch() { constexpr int PAD = 0; k<PAD><<<1, 32, 64 * (64 + PAD) * 2>>>(0, 0); }";
    let (help, repaired) = relaid("k<0>", text, 8192, 16, 128).unwrap();
    assert!(help.starts_with("raise `PAD` from 0 to 8 (no conflicts left"), "{help}");
    assert_has(repaired, &["other() { constexpr int PAD = 0;", "launch() { constexpr int PAD = 8;"]);
}
