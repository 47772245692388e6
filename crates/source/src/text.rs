//! What can be read from the text of any language, Python included, without parsing it.

use crate::Span;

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

/// A list in round or angle brackets.
pub struct List {
    /// With its brackets.
    pub span: Span,
    /// Each without the spaces around it.
    pub items: Vec<Span>,
}

/// The list that opens at an offset, or after the spaces there.
pub fn list_after(text: &str, offset: usize) -> Option<List> {
    let start = text.len() - text.get(offset..)?.trim_start().len();
    let (opening, closing) = match text[start..].chars().next()? {
        '(' => ("([{", ")]}"),
        '<' => ("<([{", ">)]}"),
        _ => return None,
    };
    let mut items = Vec::new();
    let mut item_start = start + 1;
    let mut depth = 0;
    for (at, character) in text[start..].char_indices().map(|(at, character)| (start + at, character)) {
        depth += i32::from(opening.contains(character)) - i32::from(closing.contains(character));
        if depth == 0 || depth == 1 && character == ',' {
            let item = &text[item_start..at];
            let first = at - item.trim_start().len();
            items.push(first..first + item.trim().len());
            item_start = at + 1;
        }
        if depth == 0 {
            return Some(List { span: start..at + 1, items });
        }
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

    #[test]
    fn a_list_knows_where_its_items_are() {
        let items =
            |text: &'static str| Some(Vec::from_iter(list_after(text, 1)?.items.into_iter().map(|at| &text[at])));
        assert_eq!(items("f (a > b , g(c, d))").unwrap(), ["a > b", "g(c, d)"]);
        assert_eq!(items("k<P<a, b>, (int)3>").unwrap(), ["P<a, b>", "(int)3"]);
        assert_eq!([items("f(a"), items("f;")], [None, None]);
    }
}
