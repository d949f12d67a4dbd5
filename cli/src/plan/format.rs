//! The keys and values of a plan.

use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use toml::Spanned;

use crate::{dtype::DType, job::Extent, spec::Spec, view::View};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct File {
    pub(super) source: PathBuf,
    #[serde(default)]
    pub(super) nvcc_flags: Vec<Spanned<String>>,
    pub(super) resident_blocks: Option<NonZeroU32>,
    pub(super) schedules: Option<NonZeroU32>,
    pub(super) seed: Option<u64>,
    pub(super) step_limit: Option<NonZeroU64>,
    #[serde(default)]
    pub(super) deny_warnings: bool,
    #[serde(default)]
    pub(super) buffers: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    pub(super) variables: BTreeMap<String, Spanned<Value>>,
    #[serde(default)]
    pub(super) launch: Vec<Spanned<Launch>>,
    #[serde(default)]
    pub(super) allow: Vec<Spanned<Allow>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Launch {
    pub(super) kernel: Option<String>,
    pub(super) grid: Extent,
    pub(super) block: Extent,
    pub(super) cluster: Option<Extent>,
    #[serde(default)]
    pub(super) shared: usize,
    #[serde(default)]
    pub(super) args: Vec<Spanned<Value>>,
    pub(super) repeat: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Allow {
    pub(super) kind: Allowable,
    pub(super) kernel: Option<String>,
    pub(super) file: Option<PathBuf>,
    pub(super) line: NonZeroU32,
    pub(super) reason: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Allowable {
    SharedRace,
    GlobalRace,
    UninitRead,
}

pub(super) enum Value {
    Spec(Spec),
    /// `name` or `name+element`.
    Pointer {
        buffer: String,
        element: usize,
    },
    /// `name;view`.
    Viewed(String, View),
    Struct(Struct),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Struct {
    pub(super) fields: Vec<Value>,
    pub(super) align: Option<usize>,
}

/// Whether a buffer may have this name, which is also that of a file.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && text != "null"
        && text.parse::<DType>().is_err()
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a spec such as \"i32=100\", the name of a buffer, or a list of a struct's fields",
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        let (name, element) = text.split_once('+').unwrap_or((text, "0"));
        let value = match is_name(name.trim()) {
            _ if let Some((name, view)) =
                text.split_once(';').filter(|it| is_name(it.0.trim())) =>
            {
                view.parse().map(|view| Value::Viewed(name.trim().into(), view))
            }
            true => (element.trim().parse())
                .map(|element| Value::Pointer { buffer: name.trim().into(), element })
                .map_err(|_| anyhow::anyhow!("after `+` comes a number of elements")),
            false => text.parse().map(Value::Spec),
        };
        value.map_err(|error| E::custom(format!("`{text}`: {error:#}")))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<Value, A::Error> {
        let fields = Vec::deserialize(SeqAccessDeserializer::new(fields))?;
        Ok(Value::Struct(Struct { fields, align: None }))
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Value, A::Error> {
        let record = Struct::deserialize(MapAccessDeserializer::new(keys))?;
        match record.align.is_none_or(|align| align.is_power_of_two() && align <= 256) {
            true => Ok(Value::Struct(record)),
            false => Err(de::Error::custom("`align` must be a power of two up to 256")),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

impl<'de> Deserialize<'de> for Extent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a size such as 256, or a list such as [16, 16]")]
        enum Sizes {
            One(u32),
            List(Vec<u32>),
        }

        match Sizes::deserialize(deserializer)? {
            Sizes::One(size) => Self::new(&[size]),
            Sizes::List(sizes) => Self::new(&sizes),
        }
        .map_err(de::Error::custom)
    }
}
