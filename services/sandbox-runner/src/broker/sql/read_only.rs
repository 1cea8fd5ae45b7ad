//! The first of two guards on `sql:read`. The second is the database's own read-only mode.
//!
//! That mode alone would let through statements that end the transaction, or that write files on the server.

const QUERY_WORDS: [&str; 9] = ["select", "with", "values", "table", "show", "explain", "describe", "desc", "pragma"];

pub fn is_query(statement: &str) -> bool {
    let statement = statement.to_lowercase();
    let mut words = statement.split(|character: char| !character.is_alphabetic());
    // MySQL runs what is inside these comments.
    let hides_code = statement.contains("/*!") || statement.contains("/*m!");
    let writes_file = words.any(|word| word == "into") && words.any(|word| word == "outfile" || word == "dumpfile");
    !hides_code && !writes_file && first_word(&statement).is_some_and(|word| QUERY_WORDS.contains(&word))
}

/// `None` where databases disagree on what the leading comments are.
fn first_word(mut rest: &str) -> Option<&str> {
    loop {
        rest = rest.trim_start_matches(|character: char| character.is_ascii_whitespace() || character == '(');
        rest = match (rest.strip_prefix("--"), rest.strip_prefix("/*")) {
            (Some(comment), _) => comment.split_once('\n').filter(|(line, _)| !line.trim_end().contains('\r'))?.1,
            (_, Some(comment)) => {
                comment.split_once("*/").filter(|(inside, _)| !inside.contains("/*") && !inside.ends_with('/'))?.1
            }
            _ => return rest.split(|character: char| !character.is_alphabetic()).next(),
        };
    }
}
