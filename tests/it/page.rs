//! `--format html`, in a real browser.

use serde_json::{Value, json};

use crate::common::browser::{Browser, ENTER};
use crate::common::events::{complaint, event, feeling, with};
use crate::common::{emocause, lines, run};

fn open(command: &str, input: &[Value]) -> Browser {
    Browser::showing(&run(emocause().args([command, "--format", "html"]), lines(input)).exited(0).stdout)
}

/// A calm dialogue, one that recovers, and one that ends upset.
fn three_dialogues() -> Vec<Value> {
    let refusal = event("worst", 0, "agent", "🙂 Désolé, we cannot refund this order today.");
    let upgrade = event("mended", 1, "agent", "I have sent a new one.");
    vec![
        event("calm", 0, "customer", "Hello"),
        complaint("mended", "my parcel is lost"),
        upgrade.clone(),
        feeling(event("mended", 2, "customer", "Wonderful!"), "happiness", &[(&upgrade, "sent a new one")]),
        refusal.clone(),
        feeling(event("worst", 1, "customer", "Are you kidding?"), "anger", &[(&refusal, "we cannot refund")]),
        feeling(event("worst", 2, "customer", "How sad."), "sadness", &[(&refusal, "refund this order")]),
    ]
}

#[test]
fn the_mouse_and_the_keyboard_light_up_causes() {
    let page = open("reasons", &three_dialogues());
    let lit = || page.texts(".lit").concat();
    assert_eq!(page.texts(".dialogue .id"), ["worst", "mended", "calm"]);
    assert_eq!(page.texts(".dialogue .badge"), ["ends upset", "recovered"]);
    assert_eq!(page.texts("#d1 li p")[0], "🙂 Désolé, we cannot refund this order today.");

    page.point_at("#d1 button");
    assert_eq!(lit(), "we cannot refund");
    assert_eq!(page.evaluate("getComputedStyle(document.querySelector('.lit')).textDecorationStyle"), "solid");
    page.point_at("h1");
    assert_eq!(lit(), "");

    page.tab_to("#d1 li:last-child button");
    assert_eq!(lit(), "refund this order");
    page.tab_to("#d2 summary");
    page.press(ENTER);
    page.tab_to("#d2 .happy");
    assert_eq!(lit(), "sent a new one");
}

#[test]
fn events_without_text_still_show_their_causes() {
    let events: Vec<_> = three_dialogues().into_iter().map(|event| with(event, json!({"text": null}))).collect();
    assert_eq!(open("reasons", &events).texts("#d1 li p")[0], " … we cannot refund this order … ");
}

#[test]
fn analyze_writes_a_page_in_which_markup_stays_text() {
    let markup = r#"</script></title>"'><img src=x onerror="document.title='run'"> {{ 7 * 7 }} &amp;"#;
    let text = format!("I am furious, you charged me twice! {markup} Write to ann@example.com");
    let turn = json!({"dialogue_id": markup, "speaker": markup, "meta": {markup: markup}, "text": text});
    let page = open("analyze", &[turn]);
    let shown = page.texts("#d1 li p").concat();
    assert!(shown.contains(markup) && !shown.contains("ann@example.com"), "{shown}");
    assert_eq!(page.texts("#d1 .id, #d1 .who"), [markup; 2]);
    assert_eq!(page.texts("#reasons .label").len(), 1);
    let loaded = "[document.images.length, document.scripts.length, performance.getEntriesByType('resource').length]";
    assert_eq!(page.evaluate(loaded), json!([0, 1, 0]));
}

#[test]
fn among_5000_dialogues_one_is_found_by_its_reason_or_its_words() {
    let calm = (0..4997).map(|at| event(&format!("chat-{at}"), 0, "customer", "Hello"));
    let page = open("reasons", &calm.chain(three_dialogues()).collect::<Vec<_>>());
    assert_eq!(page.texts("output"), ["5000 listed"]);
    let last_row_is_laid_out =
        "document.querySelector('#d5000 summary').checkVisibility({contentVisibilityAuto: true})";
    assert_eq!(page.evaluate(last_row_is_laid_out), false);

    page.tab_to("#reasons li:has([href='#d2']) summary");
    page.press(ENTER);
    page.tab_to("[href='#d2']");
    page.press(ENTER);
    assert_eq!(page.texts(".dialogue[open] .id"), ["worst", "mended"]);

    page.evaluate("document.querySelector('input').focus()");
    page.press("KIDDING");
    assert_eq!(page.texts(".dialogue:not([hidden]) .id"), ["worst"]);
}
