//! Patterns for one name. Shells, locales and greps differ over brackets and letters beyond ASCII,
//! so each answer errs to one known side.

/// True of every name that any of them could match.
pub fn may_match(pattern: &str, name: &str) -> bool {
    let loose = match (pattern.find(['[', '{', '\\']), pattern.rfind([']', '}', '\\'])) {
        (Some(open), Some(close)) if open <= close => {
            let before = pattern.get(..open);
            let after = pattern.get(close + 1..);
            format!("{}*{}", before.unwrap_or_default(), after.unwrap_or_default())
        }
        _ => pattern.to_owned(),
    };
    if name.is_ascii() {
        matches(loose.as_bytes(), name.as_bytes())
    } else {
        matches(loose.replace('?', "*").as_bytes(), name.as_bytes())
    }
}

/// True only of names that all of them match.
pub fn must_match(pattern: &str, name: &str) -> bool {
    !pattern.contains(['[', '{', '\\'])
        && name.is_ascii()
        && matches(pattern.as_bytes(), name.as_bytes())
}

fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let mut in_pattern = 0;
    let mut in_name = 0;
    let mut last_star = None;
    while let Some(letter) = name.get(in_name) {
        match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_name));
            }
            (Some(wanted), _) if wanted == letter || *wanted == b'?' => {
                in_pattern += 1;
                in_name += 1;
            }
            (_, Some((after_star, taken))) => {
                in_pattern = after_star;
                in_name = taken + 1;
                last_star = Some((in_pattern, in_name));
            }
            (_, None) => return false,
        }
    }
    pattern.iter().skip(in_pattern).all(|rest| *rest == b'*')
}
