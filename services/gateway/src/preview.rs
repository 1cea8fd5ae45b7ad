//! Cuts large values down to what a model can take, keeping them valid and saying where they were cut.

use architect_model::limits::RESULT_TOKENS;
use architect_model::shorten;
use serde_json::{Map, Value};

/// Whether a model can be given all of `json`. It counts high: lower-case words at 0.4 tokens a byte, all else at 1.
pub fn fits_a_model(json: &str) -> bool {
    let is_wordlike = |byte: &u8| byte.is_ascii_lowercase() || *byte == b' ';
    let in_words = || {
        json.as_bytes().split(|byte| !is_wordlike(byte)).map(<[u8]>::len).filter(|length| *length >= 4).sum::<usize>()
    };
    json.len() <= RESULT_TOKENS || json.len() - in_words() * 3 / 5 <= RESULT_TOKENS
}

/// The start of `value`, in about `budget` bytes of JSON.
pub fn of_json(value: &Value, budget: usize) -> Value {
    prune(value, &mut { budget })
}

fn prune(value: &Value, budget: &mut usize) -> Value {
    let spend = |budget: &mut usize, bytes: usize| *budget = budget.saturating_sub(bytes + 1);
    match value {
        Value::Array(items) => {
            let mut kept: Vec<_> = items.iter().map_while(|item| (*budget > 0).then(|| prune(item, budget))).collect();
            spend(budget, 2);
            kept.extend(
                (kept.len() < items.len()).then(|| format!("… {} more items", items.len() - kept.len()).into()),
            );
            kept.into()
        }
        Value::Object(members) => {
            let mut kept = Map::new();
            for (number, (key, member)) in (1..).zip(members) {
                if *budget == 0 {
                    kept.insert("…".into(), format!("{} more keys", members.len() + 1 - number).into());
                    break;
                }
                // One long member leaves room for those after it, such as a total or a cursor.
                let held_back = (*budget / 4).min((members.len() - number) * 200);
                let key = shorten(key, 200);
                spend(budget, held_back + Value::from(key.as_str()).to_string().len());
                kept.insert(key, prune(member, budget));
                *budget += held_back;
            }
            spend(budget, 2);
            kept.into()
        }
        Value::String(text) => {
            let room = (*budget).max(40);
            let mut sizes = text.char_indices().scan(0, |size, (at, character)| {
                *size += if character.is_control() {
                    6
                } else {
                    character.len_utf8() + usize::from("\"\\".contains(character))
                };
                Some((at, *size))
            });
            let kept = match sizes.find(|(_, size)| *size > room) {
                Some((at, _)) => format!("{}… {} more bytes", &text[..at], text.len() - at).into(),
                None => value.clone(),
            };
            spend(budget, kept.to_string().len());
            kept
        }
        other => {
            spend(budget, other.to_string().len());
            other.clone()
        }
    }
}

/// The first and last lines, in about `budget` bytes, and whether anything was left out.
pub fn of_logs(lines: &[String], budget: usize) -> (Vec<String>, bool) {
    if lines.iter().map(|line| line.len() + 1).sum::<usize>() <= budget {
        return (lines.to_vec(), false);
    }
    let take = |lines: &mut dyn Iterator<Item = &String>| {
        let within = |used: &mut usize, line: String| {
            *used += line.len() + 1;
            (*used <= budget / 2).then_some(line)
        };
        lines.map(|line| shorten(line, budget / 4)).scan(0, within).collect::<Vec<_>>()
    };
    let mut kept = take(&mut lines.iter());
    let last = take(&mut lines[kept.len()..].iter().rev());
    let left_out = lines.len() - kept.len() - last.len();
    kept.extend((left_out > 0).then(|| format!("… {left_out} more lines")));
    kept.extend(last.into_iter().rev());
    (kept, true)
}
