//! Firms that are named after people, which models take for those people.

use cordon_redaction::{Kind, KindSet, is_company_ending, is_given_name};

use crate::spans::Name;
use crate::words::{Shape, Word};

/// What stands before a firm. People whom only their surnames name are mostly a sentence's subject, or follow `by`.
const LEAD_INS: [&str; 8] = ["about", "at", "for", "from", "of", "the", "to", "with"];

/// Makes one organisation of the names in each firm's. It keeps their kinds too, since only its wording says so.
pub fn join_firms(words: &[Word<'_>], names: &mut Vec<Name>) {
    for start in 0..words.len() {
        let Some(end) = firm_len(&words[..start], &words[start..]).map(|len| start + len) else { continue };
        let first = names.partition_point(|name| name.words.end <= start);
        let inside = first..names.partition_point(|name| name.words.start < end);
        let parts = &names[inside.clone()];
        let (Some(head), Some(tail)) = (parts.first(), parts.last()) else { continue };
        let firm = Name {
            words: start.min(head.words.start)..end.max(tail.words.end),
            kind: Kind::ORGANIZATION,
            kinds: parts.iter().fold(KindSet::of(Kind::ORGANIZATION), |kinds, part| kinds | part.kinds),
            confidence: parts.iter().map(|part| part.confidence).fold(0.0, f32::max),
        };
        names.splice(inside, [firm]);
    }
}

/// Of `Okafor Ltd`, `Okafor and Sons`, `Okafor, Lind and Roy` or `Okafor-Lind`, in words.
fn firm_len(before: &[Word<'_>], words: &[Word<'_>]) -> Option<usize> {
    let text = |at: usize| words.get(at).map_or("", |word| &word.text);
    let is_name = |at: usize| words.get(at).is_some_and(|word| word.shape == Shape::Capitalised);
    let is_and = |at: usize| matches!(text(at), "and" | "&");
    let is_led_in = before.last().is_some_and(|word| LEAD_INS.contains(&&*word.text));
    let is_surname = |word: &str| word.starts_with(char::is_uppercase) && !is_given_name(word);
    if !is_name(0) {
        None
    } else if text(1).starts_with(char::is_uppercase) && is_company_ending(text(1)) {
        Some(2)
    } else if is_and(1) && matches!(text(2), "Sons" | "Son" | "Daughters" | "Co" | "Partners" | "Associates") {
        Some(3)
    } else if !is_led_in {
        None
    } else if text(1) == "," && is_name(2) && is_and(3) && is_name(4) && !is_name(5) {
        ([0, 2, 4].into_iter().filter(|&at| is_surname(text(at))).count() >= 2).then_some(5)
    } else {
        let (first, second) = text(0).split_once('-')?;
        // Given names in two parts have short ones, as in `Mei-Ling`.
        (is_surname(first) && second.starts_with(char::is_uppercase) && first.len() + second.len() > 8 && !is_name(1))
            .then_some(1)
    }
}

#[cfg(test)]
mod tests {
    use cordon_redaction::Kind;

    use crate::spans::tests::read;

    #[test]
    fn surnames_in_a_firms_name_are_one_organisation() {
        for firm in ["Okafor LLC", "Okafor & Sons", "Okafor, Lind and Roy", "Okafor-Lind"] {
            assert_eq!(read(&format!("a bill from {firm} came"), Kind::PERSON), [(firm, Kind::ORGANIZATION)]);
        }
    }

    #[test]
    fn people_stay_people() {
        for (text, count) in [
            ("lunch with Anna, Tariq and Bob", 3),
            ("then Okafor, Lind and Roy spoke", 3),
            ("a note to Shu-Fen", 1),
            ("a note to Ines Okafor-Lind", 1),
        ] {
            assert_eq!(
                read(text, Kind::PERSON).iter().filter(|(_, kind)| *kind == Kind::PERSON).count(),
                count,
                "{text}"
            );
        }
    }
}
