//! Laying a file's keys, or settings, over a recipe.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toml::{Table, Value};

use super::{Balance, ClassList, Recipe, Start, check};
use crate::classes::Task;

/// A key on which two recipes differ, with both values as TOML. A value that is not set is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The key, dotted if it lies in a table.
    pub key: String,
    /// Its value in the first recipe.
    pub before: String,
    /// Its value in the second.
    pub after: String,
}

/// `KEY=VALUE` settings as one layer. Of two with the same key, the later holds.
pub(crate) fn from_settings(settings: &[String]) -> Result<Table, String> {
    let mut layer = Table::new();
    for setting in settings {
        let (key, text) = setting
            .split_once('=')
            .ok_or_else(|| format!("`{setting}` has no value; write KEY=VALUE, as in epochs=10"))?;
        layer = merged(layer, &nested(key.trim(), typed_value(text)));
    }
    Ok(layer)
}

/// A shell eats quotation marks, so text and lists are understood without them.
fn typed_value(text: &str) -> Value {
    let text = text.trim();
    let bracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    if let Ok(value) = text.parse() {
        value
    } else if let Ok(number) = text.parse() {
        Value::Float(number)
    } else if bracketed.is_some() || text.contains(',') {
        Value::Array(bracketed.unwrap_or(text).split(',').map(typed_value).collect())
    } else {
        Value::String(text.into())
    }
}

/// A layer with one dotted key.
pub(crate) fn nested(key: &str, value: Value) -> Table {
    let table = |key: &str, value| Table::from_iter([(key.to_owned(), value)]);
    let mut parts = key.rsplit('.');
    let innermost = table(parts.next().unwrap_or(key), value);
    parts.fold(innermost, |inner, part| table(part, Value::Table(inner)))
}

/// Every value of a layer, under its dotted key.
pub(crate) fn flattened(layer: &Table) -> BTreeMap<String, &Value> {
    let mut values = BTreeMap::new();
    for (key, value) in layer {
        match value {
            Value::Table(inner) => values.extend(
                flattened(inner).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)),
            ),
            _ => drop(values.insert(key.clone(), value)),
        }
    }
    values
}

pub(crate) fn merged(mut base: Table, layer: &Table) -> Table {
    for (key, value) in layer {
        let value = match (base.remove(key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => Value::Table(merged(inner, value)),
            _ => value.clone(),
        };
        base.insert(key.clone(), value);
    }
    base
}

/// TOML has no null, so empty text stands for a key's default.
fn remove_unset(table: &mut Table, known: &Table) {
    table.retain(|key, value| {
        if let (Value::Table(inner), Some(Value::Table(known))) = (&mut *value, known.get(key)) {
            remove_unset(inner, known);
        }
        value.as_str() != Some("") || !known.contains_key(key)
    });
}

/// `base` with the keys of `layer`, whose paths are relative to `folder`.
pub(crate) fn apply(base: &Recipe, mut layer: Table, folder: &Path) -> Result<Recipe, String> {
    let known = Table::try_from(base).map_err(|error| error.to_string())?;
    for key in ["classes", "secondary_labels", "source_labels", "growth"] {
        if let Some(value) = layer.get_mut(key)
            && !value.is_array()
            && value.as_str() != Some("")
        {
            *value = Value::Array(vec![value.clone()]);
        }
    }
    for class in items(layer.get_mut("classes")) {
        if let Value::Integer(grade) = class {
            *class = Value::String(grade.to_string());
        }
        // A bare `dr_referable` keeps the meaning that the base gave it.
        let mut defined = known.get("classes").and_then(Value::as_array).into_iter().flatten();
        if let Some(union) = defined.find(|union| union.get("name") == Some(class)) {
            *class = union.clone();
        }
    }
    for start in items(layer.get_mut("weights")) {
        if let Value::String(text) = start
            && !text.is_empty()
        {
            *text = Start::written(text, folder).to_string();
        }
    }

    let given: BTreeSet<String> = layer.keys().cloned().collect();
    let mut table = merged(known.clone(), &layer);
    remove_unset(&mut table, &known);
    let mut recipe: Recipe =
        table.try_into().map_err(|error| error.to_string().trim().replace('\n', " "))?;
    follow_changes(base, &mut recipe, |key| !given.contains(key));
    check::values(&recipe)?;
    Ok(recipe)
}

fn items(value: Option<&mut Value>) -> &mut [Value] {
    match value {
        Some(Value::Array(values)) => values,
        Some(value) => std::slice::from_mut(value),
        None => &mut [],
    }
}

/// Resets the inherited values that made sense only beside one that has just been changed.
fn follow_changes(base: &Recipe, recipe: &mut Recipe, is_inherited: impl Fn(&str) -> bool) {
    if recipe.network != base.network && is_inherited("weights") {
        recipe.weights = recipe.weights.map(|start| match start {
            Start::Hub(name) if name.starts_with("timm/") => Start::ImageNet,
            other => other.clone(),
        });
    }
    let starts_at_random = recipe.weights.values().contains(&Start::Random);
    if starts_at_random && !is_inherited("weights") && is_inherited("frozen_stages") {
        recipe.frozen_stages = 0;
    }
    if recipe.task != base.task && is_inherited("classes") && base.class_list == ClassList::Adapted
    {
        recipe.classes.clear();
    }
    let has_new_classes = !is_inherited("classes") || recipe.classes != base.classes;
    if has_new_classes && is_inherited("class_list") {
        recipe.class_list = ClassList::Fixed;
    }
    if recipe.task == Task::Independent
        && base.balance == Balance::PriorShift
        && is_inherited("balance")
    {
        recipe.balance = Balance::InverseCount;
    }
}

pub(super) fn differences(before: &Recipe, after: &Recipe) -> Vec<Difference> {
    let [before, after] = [before, after].map(|recipe| {
        let table = Table::try_from(recipe).expect("a recipe has only TOML values");
        let values = flattened(&table).into_iter();
        values.map(|(key, value)| (key, value.to_string())).collect::<BTreeMap<_, _>>()
    });
    let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    keys.into_iter()
        .filter(|key| before.get(*key) != after.get(*key))
        .map(|key| Difference {
            key: key.clone(),
            before: before.get(key).cloned().unwrap_or_default(),
            after: after.get(key).cloned().unwrap_or_default(),
        })
        .collect()
}
