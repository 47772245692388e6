//! The two sides of a race, in the order that the program means them to have, and what is missing between them.

use super::repair::Repair;
use serde_json::{Value, json};
use warpsight_report::{Finding, Location, kind};

const CALLER: &str = "called from here";

pub fn picture(finding: &Finding, repair: Option<&Repair>) -> Option<Value> {
    let mut places = finding.locations.iter().filter(|at| !at.label.is_empty() && at.label != CALLER);
    match (&*finding.kind, &finding.racers[..]) {
        (kind::HOST_RACE, _) => {
            let host = places.next()?;
            Some(json!({
                "title": "The GPU and the host",
                "sides": [side("the GPU", places.next()?), side("the host", host)],
                "missing": "The host does not wait for the GPU",
            }))
        }
        (kind::SHARED_RACE | kind::GLOBAL_RACE, [first, second]) => {
            let sides = [(&*first.thread, first.at.as_ref()?), (&*second.thread, second.at.as_ref()?)];
            Some(in_source_order("The two threads", sides, repair))
        }
        (kind::SHARED_RACE | kind::GLOBAL_RACE, _) => {
            let later = places.next()?;
            Some(in_source_order("The two sides", [("one side", places.next()?), ("the other side", later)], repair))
        }
        _ => None,
    }
}

fn side(name: &str, at: &Location) -> Value {
    json!({"name": name, "at": at})
}

fn in_source_order(title: &str, mut sides: [(&str, &Location); 2], repair: Option<&Repair>) -> Value {
    let [(_, upper), (_, lower)] = sides;
    if upper.file == lower.file && upper.line > lower.line {
        sides.reverse();
    }
    let [(_, upper), (_, lower)] = sides;
    let mut added = repair.into_iter().flat_map(Repair::added_lines);
    let barrier = added.find(|&(file, line, text)| {
        let text = text.to_lowercase();
        file == upper.file && line >= upper.line && (text.contains("syncthreads") || text.contains("syncwarp"))
    });
    // A barrier after both lines parts one round of a loop from the next, in which the upper line is the later.
    let is_between_rounds = barrier.is_some_and(|(_, line, _)| line > lower.line);
    if is_between_rounds {
        sides.reverse();
    }
    json!({
        "title": title,
        "sides": sides.map(|(name, at)| side(name, at)),
        "missing": barrier.map_or("Nothing orders the two".into(), |(_, line, _)| format!("Missing at line {line}:")),
        "barrier": barrier.map(|(_, _, text)| text.trim()),
        "is_between_rounds": is_between_rounds,
    })
}
