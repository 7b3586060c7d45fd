//! Dividing a cohort by source, or by any column of its sheet.

use std::collections::{BTreeMap, BTreeSet};

use fundus_stats::Spread;

use super::{Error, Item, Metrics};
use crate::dataset::Dataset;
use crate::sheet;

const SOURCE: &str = "source";
const NOT_GIVEN: &str = "(not given)";
/// A column of more numbers than this, such as age, is cut at its quartiles.
const MOST_NUMBERS: usize = 12;
/// A column of more names than this does not name groups.
const MOST_GROUPS: usize = 200;

/// The photographs that share a column's value.
#[derive(Clone, Debug)]
pub struct Subgroup {
    /// The column, as it was asked for.
    pub column: String,
    /// The value, or the range of values.
    pub value: String,
    /// Their figures.
    pub metrics: Metrics,
}

/// The columns to divide by. Every evaluation has its figures by source and by patient already.
fn wanted(by: &[String]) -> impl Iterator<Item = &str> {
    let mut keys = BTreeSet::from([SOURCE.to_owned(), "patient".to_owned()]);
    by.iter().map(String::as_str).filter(move |column| keys.insert(sheet::key(column)))
}

/// Refuses a column that no row has.
pub(super) fn check_columns(dataset: &Dataset, by: &[String]) -> Result<(), Error> {
    let records = || dataset.records.iter().chain(&dataset.missing);
    let Some(column) = wanted(by).find(|column| records().all(|it| it.column(column).is_none()))
    else {
        return Ok(());
    };
    let mut known: BTreeSet<&str> =
        records().flat_map(|it| it.columns.keys()).map(String::as_str).collect();
    known.insert(SOURCE);
    known.extend(records().any(|it| it.eye.is_some()).then_some("eye"));
    let problem = format!("no row has it; the data have {:?}", Vec::from_iter(known));
    Err(Error::Column { column: column.to_owned(), problem })
}

/// `score` is given the positions of each subgroup's items.
pub(super) fn divide(
    items: &[Item],
    by: &[String],
    score: impl Fn(&[usize]) -> Metrics,
) -> Result<Vec<Subgroup>, Error> {
    let mut subgroups = Vec::new();
    for column in std::iter::once(SOURCE).chain(wanted(by)) {
        let groups = group(&Vec::from_iter(items.iter().map(|item| item.record.column(column))));
        if groups.len() > MOST_GROUPS && column != SOURCE {
            let problem = format!("its {} values are more than {MOST_GROUPS} groups", groups.len());
            return Err(Error::Column { column: column.to_owned(), problem });
        }
        for (value, members) in groups {
            subgroups.push(Subgroup { column: column.to_owned(), value, metrics: score(&members) });
        }
    }
    Ok(subgroups)
}

/// Each group's name, and the positions of its values. `Male` and `male` are one group.
fn group(values: &[Option<String>]) -> Vec<(String, Vec<usize>)> {
    let number =
        |text: &String| text.replace(',', ".").parse::<f64>().ok().filter(|it| it.is_finite());
    let mut numbers: Vec<f64> =
        values.iter().flatten().map(number).collect::<Option<_>>().unwrap_or_default();
    let spread = Spread::of(numbers.iter().copied());
    numbers.sort_by(f64::total_cmp);
    numbers.dedup();
    let spread = spread.filter(|_| numbers.len() > MOST_NUMBERS);

    let mut groups = BTreeMap::<(usize, String), (String, Vec<usize>)>::new();
    for (position, value) in values.iter().enumerate() {
        let own = value.as_ref().and_then(number).filter(|_| !numbers.is_empty());
        let (order, name) = match (value, own, spread) {
            (None, ..) => ((usize::MAX, String::new()), NOT_GIVEN.to_owned()),
            (Some(text), None, _) => ((0, sheet::key(text)), text.clone()),
            (Some(text), Some(own), None) => {
                ((numbers.partition_point(|&it| it < own), String::new()), text.clone())
            }
            (_, Some(own), Some(spread)) => {
                let cuts = [
                    f64::MIN,
                    spread.lower_quartile,
                    spread.median,
                    spread.upper_quartile,
                    f64::MAX,
                ];
                let band = cuts.partition_point(|&cut| cut < own).max(1);
                let [from, to] = [cuts[band - 1], cuts[band]]
                    .map(|cut| numbers.partition_point(|&it| it <= cut));
                (
                    (band, String::new()),
                    format!("{} to {}", numbers[from.min(to - 1)], numbers[to - 1]),
                )
            }
        };
        groups.entry(order).or_insert((name, Vec::new())).1.push(position);
    }
    groups.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_fall_into_groups_as_a_person_would_put_them() {
        let ages = Vec::from_iter((41..=56).map(|age| age.to_string())).join(" ");
        for (cells, expected) in [
            ("Male female male -", vec![("female", 1), ("Male", 2), (NOT_GIVEN, 1)]),
            ("10 9 10.0", vec![("9", 1), ("10", 2)]),
            (&ages, vec![("41 to 44", 4), ("45 to 48", 4), ("49 to 52", 4), ("53 to 56", 4)]),
        ] {
            let values: Vec<_> =
                cells.split(' ').map(|it| (it != "-").then(|| it.to_owned())).collect();
            let groups = group(&values);
            assert_eq!(
                Vec::from_iter(groups.iter().map(|(name, own)| (&name[..], own.len()))),
                expected
            );
        }
    }
}
