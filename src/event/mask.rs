//! Hides card numbers, email addresses and phone numbers, one code point for one.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use compact_str::{CompactString, format_compact};
use regex::{Captures, Regex};

use super::Span;
use crate::dialogue::{Meta, stable_hash};

/// Scripts that put no spaces between words are left out, or a whole sentence would count as the address.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let letter = r"[\w--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}]";
    pattern(&format!(r"{letter}[{letter}.%+'-]*(?:@|＠|%40)(?:[{letter}-]+\.)+[{letter}--\d]{{2}}[{letter}-]*"))
});

/// Dates, times and hexadecimal ids match first, so that their digits join no number.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        (?-u: \b (?: (?:19|20)\d\d [-./] [01]?\d [-./] [0-3]?\d (?:T|\b)
                   | [0-3]?\d [-./] [0-3]?\d [-./] (?:19|20)\d\d \b
                   | [0-3]?\d / [0-3]?\d / \d\d \b
                   | [[:xdigit:]]{8} (?:-[[:xdigit:]]{4}){3} -[[:xdigit:]]{12} \b
                   | (?:[A-Z]{2})? [0-9a-f]{24,} \b )
            | \d\d?:\d\d (?::\d\d(?:\.\d+)?)? (?:Z|\b) )
        | (?<number> (?: \d{4} (?: [^\p{L}\d\n]{1,6} \d{4} ){3} \d* | \+? \(? \d+ )
                     (?: [\s\p{Dash}\p{Cf}./()_·•]{1,3} \d+ )* )",
    )
});
static AMOUNTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\(?\d{1,8}\.\d\d(?:[\s\p{Dash}/()]+\d{1,8}\.\d\d)*$"));
/// Of years or of round sums.
static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\(?(?:(?:19|20)\d\d.(?:19|20)\d\d|\d+00.\d+00)$"));
static LOCAL_PHONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\+|^\(?\d{2,5}\)|^\(?\d{3,4}[\s\p{Dash}.]\d{4}$"));
static PHONE_CUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u:\b(?:(?:tele)?phone|tel|mobile|cell|call|ring|text|whatsapp|fax|my number)\b)\D{0,16}$")
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}

#[derive(Clone, Debug)]
pub enum Mask {
    Off,
    /// `key` goes into the tags of masked names.
    On {
        key: String,
    },
}

impl Mask {
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if matches!(self, Self::Off) {
            return text.into();
        }
        match EMAIL.replace_all(text, |found: &Captures| starred(&found[0])) {
            Cow::Borrowed(text) => without_numbers(text),
            Cow::Owned(text) => without_numbers(&text).into_owned().into(),
        }
    }

    /// The whole text is masked first, since a span may hold only part of a number.
    pub fn span(&self, text: &str, bytes: Range<usize>) -> Span {
        let span = Span::cut(text, bytes);
        match self.text(text) {
            Cow::Borrowed(_) => span,
            Cow::Owned(masked) => Span { text: masked.chars().take(span.end).skip(span.start).collect(), ..span },
        }
    }

    /// A masked name gets a tag, so that speakers stay distinct.
    pub fn name(&self, name: &str) -> CompactString {
        match (self, self.text(name)) {
            (Self::On { key }, masked) if masked != name => {
                format_compact!("{masked} #{}", hex::encode(&stable_hash(&[key, name])[..4]))
            }
            _ => name.into(),
        }
    }

    pub fn meta(&self, meta: &Meta) -> Meta {
        meta.iter().map(|(name, value)| (self.name(name).into(), self.text(value).into_owned())).collect()
    }
}

fn without_numbers(text: &str) -> Cow<'_, str> {
    NUMBER.replace_all(text, |found: &Captures| match found.name("number") {
        Some(number) if is_private(number.as_str(), &text[..number.start()]) => starred(number.as_str()),
        _ => found[0].to_owned(),
    })
}

/// Where a number could be a phone's or an order's, it is taken for a phone's.
fn is_private(number: &str, before: &str) -> bool {
    let groups = || number.split(|c: char| !c.is_numeric()).filter(|group| !group.is_empty());
    let grouped = groups().nth(1).is_some();
    match groups().map(|group| group.chars().count()).sum() {
        ..7usize => false,
        _ if AMOUNTS.is_match(number) => false,
        9 if groups().all(|group| group.chars().count() < 7) => true,
        7..=9 => {
            (LOCAL_PHONE.is_match(number) && !RANGE.is_match(number))
                || PHONE_CUE.is_match(&before[before.floor_char_boundary(before.len().saturating_sub(64))..])
        }
        _ if grouped => true,
        // Sixteen digits are a card's even with one mistyped. Longer numbers are mostly ids.
        10..=16 => true,
        17..=19 if passes_luhn(number) => true,
        // A card's number with its security code or its expiry date run on. Cards start with 3 to 6.
        17..=23 => {
            number.starts_with(['3', '4', '5', '6'])
                && [15, 16].into_iter().filter_map(|end| number.get(..end)).any(passes_luhn)
        }
        _ => false,
    }
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10));
    let weighted =
        digits.enumerate().map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit });
    weighted.sum::<u32>().is_multiple_of(10)
}

/// Punctuation stays, so that a reader can tell what kind of thing was there.
fn starred(found: &str) -> String {
    found.chars().map(|c| if c.is_whitespace() || "@.-+()/".contains(c) { c } else { '*' }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ON: Mask = Mask::On { key: String::new() };

    #[test]
    fn cards_emails_and_phones_are_hidden() {
        let private = [
            "4111111111111111",
            "4111 1111 1111 1111",
            "4111-1111-1111-1112 12/29 123",
            "4111, 1111, 1111, 1111",
            "4111    1111*1111\u{200b}1111",
            "4111111111111111123",
            "41111111111111111229",
            "415·555·0132",
            "912 34 5678",
            "ann%40example.com",
            "ann＠example.com",
            "3782 822463 10005",
            "6011000000000000001",
            "4111\u{a0}1111\u{a0}1111\u{a0}1111",
            "４１１１１１１１１１１１１１１１",
            "+1 (415) 555-0132",
            "(020) 7946 0958",
            "06.12.34.56.78",
            "030/1234567",
            "4155550132",
            "+4791234567",
            "555-0132",
            "ann.o'neil+shop@mail.example.co.uk",
            "zoë@bücher.example",
            "4155550132@sms.example",
        ];
        for secret in private {
            let masked = ON.text(&format!("→ {secret}, ∎")).into_owned();
            assert!(!masked.contains(char::is_alphanumeric), "{masked}");
        }
        assert_eq!(ON.text("call me on 91234567."), "call me on ********.");
        assert_eq!(ON.text("On 2027-01-01 4155550132 rang"), "On 2027-01-01 ********** rang");
        assert_eq!(ON.text("请联系我ann@example.com谢谢"), "请联系我***@*******.***谢谢");
        assert_eq!(ON.text("card4111111111111111"), "card****************");
    }

    #[test]
    fn other_numbers_stay() {
        let public = [
            "order 48211937 of 2027-01-31 10:30, or 31.01.2027",
            "2027-01-31T10:30:00.123456789Z",
            "I paid $1,234,567.89 and then 1234567.89",
            "iOS 11.1.2, open 24/7, @support",
            "550e8400-e29b-41d4-a716-446655440000",
            "5f748c1a2b53fc1234567890",
            "post 1234567890123456789",
            "charged 19.99 19.99 19.99, paid 1299.00 (1499.00), so 1299.00 - 300.00",
            "01/02/27 - 05/02/27, I called 12/03/26 10.30",
            "from 2019-2023, between 1000-2000 dollars (order 48211937) 2 items",
            "costs 3@4.99 each, lodash@4.17.21",
        ];
        for text in public {
            assert_eq!(ON.text(text), text);
        }
    }

    #[test]
    fn masked_names_stay_distinct_and_depend_on_the_key() {
        assert_eq!(ON.name("ann"), "ann");
        assert_ne!(ON.name("+14155550132"), ON.name("+14155550133"));
        assert_ne!(ON.name("+14155550132"), Mask::On { key: "secret".into() }.name("+14155550132"));
        assert_eq!(Mask::Off.name("+14155550132"), "+14155550132");
    }

    proptest! {
        #![proptest_config(crate::dialogue::seeded())]

        #[test]
        fn a_span_is_a_slice_of_the_masked_text(text in "[0-9 é@.a４😡+-]{0,60}", a in 0..200usize, b in 0..200usize) {
            let span = ON.span(&text, text.floor_char_boundary(a.min(b))..text.floor_char_boundary(a.max(b)));
            let masked: Vec<char> = ON.text(&text).chars().collect();
            prop_assert_eq!(masked.len(), text.chars().count());
            prop_assert!(masked.iter().zip(text.chars()).all(|(&shown, was)| shown == was || shown == '*'));
            prop_assert_eq!(span.text, String::from_iter(&masked[span.start..span.end]));
        }
    }
}
