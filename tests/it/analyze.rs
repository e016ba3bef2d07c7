//! `emocause analyze` on JSON Lines.

use serde_json::json;

use crate::common::analyze;

#[test]
fn each_turn_gets_an_event() {
    let events = analyze(&[], &[json!({"text": "Hello"}), json!({"text": "Are you kidding me?"})]);
    assert_eq!(events.len(), 2);
}
