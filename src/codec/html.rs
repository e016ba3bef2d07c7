//! The words of a message that is written in HTML.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?isx) <!--.*?(?:-->|$) | <(?:script|style|title)[\s>].*?(?:</(?:script|style|title)>|$)
        | (?<break> </?(?:p|br|div|li|tr|h[1-6]|hr|blockquote|pre) (?:[\s/][^<>]*)? > )
        | (?<space> </t[dh]> | [\r\n] )
        | <[/!]?[a-z][^<>]*>",
    )
    .expect("it is fixed")
});

/// Each paragraph becomes a line.
pub fn text(html: &str) -> String {
    let bare = MARKUP.replace_all(html, |found: &Captures| {
        found.name("break").map(|_| "\n").or(found.name("space").map(|_| " ")).unwrap_or_default()
    });
    let text = html_escape::decode_html_entities(&bare);
    text.lines().map(|line| line.split_whitespace().join(" ")).filter(|line| !line.is_empty()).join("\n")
}

#[test]
fn markup_goes_and_words_stay() {
    let html =
        "<style>p {}</style><p class='a'>I <b>don&#39;t</b>\n  agree:&nbsp;1 < 2<br/>&lt;b&gt;</p><!-- x --><p>Bye";
    assert_eq!(text(html), "I don't agree: 1 < 2\n<b>\nBye");
}
