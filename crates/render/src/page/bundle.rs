//! Puts the style sheets, the scripts and the data in one file.
//!
//! A browser loads no module from a `file:` address. So each is a `data:` address, and an import map names them.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../page/", $name)))),*] };
}

const SHELL: &str = include_str!("../../page/page.html");
const STYLES: &[(&str, &str)] = files!("theme.css" "layout.css" "code.css" "charts.css");
const MODULES: &[(&str, &str)] = files! {
    "accesses.js" "address.js" "comparison.js" "dom.js" "findings.js" "frame.js" "heat.js" "highlight.js" "history.js"
    "host.js" "inspector.js" "kernel.js" "kernels.js" "lanes.js" "links.js" "lists.js" "main.js" "markdown.js"
    "memory.js" "metrics.js" "model.js" "occupancy.js" "overview.js" "panes.js" "plot.js" "race.js" "repair.js" "roofline.js"
    "rows.js" "search.js" "snippets.js" "source.js" "stalls.js" "theme.js" "timeline.js" "tracks.js" "tuning.js"
    "wavefronts.js" "why.js" "widgets.js" "words.js" "zoom.js"
};

/// What an address would lose, or take for its own syntax.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'#');

pub fn html(data: &Value) -> String {
    let style: String = STYLES.iter().map(|&(_, text)| text).collect();
    let parts = [("/* style */", style), ("/* modules */", embedded(&import_map())), ("/* data */", embedded(data))];
    let mut html = String::new();
    let mut rest = SHELL;
    for (marker, part) in parts {
        let (before, after) = rest.split_once(marker).expect("the shell has the markers, in this order");
        html += before;
        html += &part;
        rest = after;
    }
    html + rest
}

fn import_map() -> Value {
    let imports = MODULES.iter().map(|(name, text)| {
        let named = format!("{text}//# sourceURL=page/{name}");
        let address = format!("data:text/javascript,{}", utf8_percent_encode(&named, ESCAPED));
        (format!("page/{name}"), address.into())
    });
    json!({"imports": Map::from_iter(imports)})
}

/// In JSON, `<` can only be in a string. Without it, nothing of the user's can end the element.
fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}
