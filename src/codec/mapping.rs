//! Mappings: jq programs that turn a vendor's record into turns.

use anyhow::{Result, anyhow};
use itertools::Itertools;
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::native::{self, Fun};
use jaq_core::{Compiler, Ctx, Exn, Filter, Vars};
use jaq_json::{Val, ValR};
use serde::de::IgnoredAny;

use super::json::{self, Nesting};
use super::{BadRecord, Input, Reason, html};

const MAX_DEPTH: usize = 128;
const MAX_DIGITS: usize = 1024;
const MAX_RESULTS: usize = 10_000;

macro_rules! presets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../mappings/", $name, ".jq")))),*] };
}

pub struct Mapping {
    source: String,
    filter: Filter<JustLut<Val>>,
}

impl Mapping {
    /// Each one's name and source.
    pub const PRESETS: [(&str, &str); 7] =
        presets!["amazon-connect", "bluesky", "chatwoot", "intercom", "mastodon", "sunshine", "twilio"];

    pub fn compile(source: &str) -> Result<Self> {
        let arena = Arena::default();
        let loader = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()));
        let modules = loader
            .load(&arena, File { code: source, path: () })
            .map_err(|errors| mistakes(source, errors.into_iter().flat_map(|(_, error)| syntax_errors(error))))?;
        let stock = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        let functions = stock.filter(|(name, ..)| *name != "fromjson").chain(own_functions());
        let compiler = Compiler::default().with_funs(functions).with_global_vars(["$key", "$headers"]);
        let filter = compiler.compile(modules).map_err(|errors| {
            let undefined = errors.into_iter().flat_map(|(_, names)| names);
            mistakes(source, undefined.map(|(name, kind)| (name, format!("undefined {} {name}", kind.as_str()))))
        })?;
        Ok(Self { source: source.to_owned(), filter })
    }

    /// The JSON of each turn. An array stands for its items, and `null` for none.
    pub(super) fn apply(
        &self,
        record: &str,
        input: &Input,
    ) -> Result<impl Iterator<Item = Result<String, BadRecord>>, BadRecord> {
        let string = |bytes: &[u8]| Val::from(String::from_utf8_lossy(bytes).into_owned());
        let headers = input.headers.iter().map(|(name, value)| (string(name.as_bytes()), string(value)));
        let variables = Vars::new([input.key.map(string).unwrap_or_default(), Val::obj(headers.collect())]);
        let context = Ctx::<JustLut<Val>>::new(&self.filter.lut, variables);
        let results = self.filter.id.run((context, parse(record)?)).map(|result| match result {
            Ok(Val::Arr(turns)) => Ok(turns.to_vec()),
            Ok(turn) => Ok(vec![turn]),
            Err(exception) => Err(self.failure(exception)),
        });
        let counted = results.flatten_ok().enumerate().map(|(index, turn)| match index {
            ..MAX_RESULTS => turn,
            _ => Err(Reason::TooLarge.because(format!("the mapping gave over {MAX_RESULTS} results"))),
        });
        Ok(counted.filter_ok(|turn| *turn != Val::Null).map_ok(|turn| turn.to_string()))
    }

    /// jq's messages quote the record. Only their opening is shown, or words that the mapping itself holds.
    fn failure(&self, exception: Exn<Val>) -> BadRecord {
        let error = exception.get_err().map(|error| error.into_val()).unwrap_or_default();
        let message = error.try_as_utf8_bytes_owned().unwrap_or_default();
        let message = String::from_utf8_lossy(&message);
        if self.source.contains(&format!("error(\"{message}\")")) {
            return Reason::Mapping.because(message);
        }
        let known = ["cannot index", "cannot use", "cannot calculate", "cannot parse"];
        let opening = known.into_iter().find(|opening| message.starts_with(opening)).unwrap_or("cannot handle");
        Reason::Mapping.because(format!("the mapping {opening} one of the record's values; try it on the record in jq"))
    }
}

/// jaq keeps every digit of a number, but has no limits of its own.
fn parse(text: &str) -> Result<Val, BadRecord> {
    serde_json::from_str::<IgnoredAny>(text).map_err(json::malformed)?;
    let (mut nesting, mut digits) = (Nesting::default(), 0);
    for byte in text.bytes() {
        nesting.read(byte);
        digits = if byte.is_ascii_digit() && !nesting.in_string { digits + 1 } else { 0 };
        if nesting.depth > MAX_DEPTH || digits > MAX_DIGITS {
            let why = format!("it nests over {MAX_DEPTH} deep, or has a number of over {MAX_DIGITS} digits");
            return Err(Reason::TooLarge.because(why));
        }
    }
    jaq_json::read::parse_single(text.as_bytes()).map_err(|_| Reason::Malformed.because("it is not valid JSON"))
}

fn own_functions() -> [Fun<JustLut<Val>>; 2] {
    fn from_json(value: Val) -> ValR {
        let parsed = json::text(&value.try_as_utf8_bytes_owned()?).and_then(|text| parse(&text));
        parsed.map_err(|bad| jaq_json::Error::str(format!("cannot parse a string: {bad}")))
    }
    fn html_text(value: Val) -> ValR {
        Ok(html::text(&String::from_utf8_lossy(&value.try_as_utf8_bytes_owned()?)).into())
    }
    [
        native::run::<JustLut<Val>>(("fromjson", native::v(0), |(_, value)| native::bome(from_json(value)))),
        native::run::<JustLut<Val>>(("html_text", native::v(0), |(_, value)| native::bome(html_text(value)))),
    ]
}

/// Each with the part of the source where it lies.
fn syntax_errors(error: load::Error<&str>) -> Vec<(&str, String)> {
    match error {
        load::Error::Io(errors) => errors,
        load::Error::Lex(errors) => {
            errors.into_iter().map(|(what, at)| (at, format!("expected {}", what.as_str()))).collect()
        }
        load::Error::Parse(errors) => {
            errors.into_iter().map(|(what, at)| (at, format!("expected {}", what.as_str()))).collect()
        }
    }
}

fn mistakes<'a>(source: &str, found: impl Iterator<Item = (&'a str, String)>) -> anyhow::Error {
    let line = |at: &str| {
        let offset = at.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
        source.trim_end().bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    };
    anyhow!(found.map(|(at, what)| format!("line {}: {what}", line(at))).join("; "))
}
