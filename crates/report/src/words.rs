//! Numbers and places as the report's sentences write them.

/// 1,234,567
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 byte", "2 bytes", "2 passes"
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') || noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(count))
}

/// With one decimal, unless that is 0.
pub fn average(value: f64) -> String {
    format!("{value:.1}").trim_end_matches(".0").to_owned()
}

/// app.cu:31
pub fn place(file: &str, line: u32) -> String {
    format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))
}

/// (3,1), without trailing zeros.
pub fn coordinates([x, y, z]: [u32; 3]) -> String {
    match (y, z) {
        (0, 0) => x.to_string(),
        (_, 0) => format!("({x},{y})"),
        _ => format!("({x},{y},{z})"),
    }
}

/// "a", "a and b", "a, b and c"
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// "lanes 0-3 and 7"
pub fn lanes(mut mask: u32) -> String {
    let noun = if mask.count_ones() == 1 { "lane" } else { "lanes" };
    let runs = std::iter::from_fn(|| {
        let (first, length) = (mask.trailing_zeros(), mask.checked_shr(mask.trailing_zeros())?.trailing_ones());
        mask &= (!0u32).unbounded_shl(first + length);
        Some(if length == 1 { first.to_string() } else { format!("{first}-{}", first + length - 1) })
    });
    format!("{noun} {}", list(runs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_naturally() {
        assert_eq!(
            [counted(1, "pass"), counted(1_234_567, "pass"), average(2.04), average(10.0)],
            ["1 pass", "1,234,567 passes", "2", "10"]
        );
        assert_eq!([lanes(0x8000_008f), lanes(2), lanes(!0)], ["lanes 0-3, 7 and 31", "lane 1", "lanes 0-31"]);
    }
}
