//! The other kinds of model, through `serve`.

use super::Scene;
use super::chats::{Differences, chats};
use crate::common::analyze;

#[test]
fn serve_gives_what_analyze_gives_for_each_kind() {
    for bundle in ["models/mutec-e2e", "models/e2e-ecpe"] {
        let (scene, turns, model) = (Scene::new(2), chats(4, 5), ["--model", bundle]);
        scene.send(&turns);
        let differences = Differences::between(&analyze(&model, &turns), &scene.serve_until(&model, turns.len()));
        assert_eq!(differences.counts(), [0; 4], "{bundle}: {differences:?}");
    }
}
