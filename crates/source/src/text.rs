//! What can be read from the text of any language, Python included, without parsing it.

/// Names and numbers.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The items of a list, given the text after its opening bracket. `comment` starts one that runs to the line's end.
/// `None` if the list is never closed.
pub fn arguments(text: &str, comment: char) -> Option<Vec<String>> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut depth = 0;
    for line in text.lines() {
        for character in line.chars().take_while(|&character| character != comment) {
            let closes = ")]}".contains(character);
            if depth == 0 && (closes || character == ',') {
                items.extend(Some(item.trim().to_owned()).filter(|item| !item.is_empty()));
                item.clear();
                if closes {
                    return Some(items);
                }
                continue;
            }
            depth += i32::from("([{".contains(character)) - i32::from(closes);
            item.push(character);
        }
        item.push(' ');
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_span_lines_and_keep_their_own_brackets() {
        let text = "a[:, None], f(b, c),  # d, e)\r\n  mask=m,\n) + g";
        assert_eq!(arguments(text, '#').unwrap(), ["a[:, None]", "f(b, c)", "mask=m"]);
        assert_eq!(arguments("a, (b)", '#'), None);
    }
}
