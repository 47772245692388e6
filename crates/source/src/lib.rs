//! Reads the user's source.

/// Bytes that are not UTF-8, as in a Latin-1 comment, become U+FFFD.
pub fn read(path: &str) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
}
