//! Figures as a table for people.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::json;

use super::Figures;
use crate::dialogue::Emotion;

/// The figures have the same names as in JSON.
pub fn write_table(out: &mut impl Write, model: &str, figures: &Figures, position_rule: &Figures) -> io::Result<()> {
    writeln!(out, "{:<24}{model:>20}{:>16}", format!("{} turns", figures.turns), "position rule")?;
    let (own, baseline) = (json!(figures), json!(position_rule));
    for (name, figure) in own.as_object().into_iter().flatten().filter(|(_, figure)| figure.is_f64()) {
        let [figure, baseline] = [figure, &baseline[name]].map(|figure| figure.as_f64().unwrap_or_default());
        writeln!(out, "{name:<24}{figure:>20.2}{baseline:>16.2}")?;
    }
    let said = Emotion::SCORED.iter().format_with("", |emotion, write| write(&format_args!("{emotion:>10}")));
    writeln!(out, "\n{:<16}{said}", "labelled \\ said")?;
    for (gold, counts) in &figures.emotions.confusion {
        let counts = Emotion::SCORED.map(|said| format!("{:>10}", counts.get(&said).unwrap_or(&0)));
        writeln!(out, "{gold:<16}{}", counts.concat())?;
    }
    Ok(())
}
