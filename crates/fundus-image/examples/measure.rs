//! Prints the quality measures of each file named on standard input, a line a file.
//! `scripts/fit_quality.py` fits the rules to these.

use std::error::Error;
use std::io::{self, Write};

use fundus_image::Survey;

fn main() -> Result<(), Box<dyn Error>> {
    let mut output = io::stdout().lock();
    for path in io::stdin().lines() {
        let photograph = &fundus_image::read(path?.as_ref(), 0)?[0];
        let survey = Survey::unchecked(photograph);
        let measures: Vec<_> = survey.measures().iter().map(f32::to_string).collect();
        writeln!(output, "{}", measures.join(" "))?;
    }
    Ok(())
}
