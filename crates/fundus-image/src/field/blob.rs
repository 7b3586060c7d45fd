//! The largest connected patch of a small mask.

use std::ops::Range;

use super::ellipse::Point;

/// One connected patch of a thumbnail.
pub(super) struct Blob {
    size: [usize; 2],
    members: Vec<bool>,
}

/// A stretch of set pixels in one row.
struct Run {
    row: usize,
    columns: Range<usize>,
}

impl Blob {
    /// The largest 4-connected patch of `mask`, which is `size[0]` wide. Captions fall away here.
    pub fn largest(mask: &[bool], size: [usize; 2]) -> Option<Self> {
        let mut runs: Vec<Run> = Vec::new();
        let mut parents = Vec::new();
        let mut above = 0..0;
        for (row, pixels) in mask.chunks(size[0]).enumerate() {
            let first = runs.len();
            let mut column = 0;
            for stretch in pixels.chunk_by(|left, right| left == right) {
                let columns = column..column + stretch.len();
                column = columns.end;
                if stretch[0] {
                    parents.push(runs.len());
                    for other in above.clone() {
                        let theirs = &runs[other].columns;
                        if theirs.start < columns.end && columns.start < theirs.end {
                            let root = root(&mut parents, other);
                            parents[root] = runs.len();
                        }
                    }
                    runs.push(Run { row, columns });
                }
            }
            above = first..runs.len();
        }
        let mut areas = vec![0; runs.len()];
        for (index, run) in runs.iter().enumerate() {
            areas[root(&mut parents, index)] += run.columns.len();
        }
        let largest = (0..runs.len()).max_by_key(|&index| areas[index])?;
        let mut members = vec![false; mask.len()];
        for (index, run) in runs.iter().enumerate() {
            if root(&mut parents, index) == largest {
                members[run.row * size[0]..][run.columns.clone()].fill(true);
            }
        }
        Some(Self { size, members })
    }

    /// Whether the pixel at `position` on `axis` and `across` on the other belongs.
    pub fn has(&self, axis: usize, position: usize, across: usize) -> bool {
        let (x, y) = if axis == 0 { (position, across) } else { (across, position) };
        x < self.size[0] && y < self.size[1] && self.members[y * self.size[0] + x]
    }

    /// The first and past-the-last column and row, if the patch all but fills that box.
    pub fn as_rectangle(&self) -> Option<[[usize; 2]; 2]> {
        let spans: Vec<_> =
            (0..self.size[1]).filter_map(|row| Some((row, self.span(0, row)?))).collect();
        let (left, right) =
            (spans.iter().map(|span| span.1[0]).min()?, spans.iter().map(|span| span.1[1]).max()?);
        let (top, bottom) = (spans.first()?.0, spans.last()?.0 + 1);
        let area: usize = spans.iter().map(|(_, [start, end])| end - start).sum();
        (area * 100 >= 97 * (right - left) * (bottom - top))
            .then_some([[left, right], [top, bottom]])
    }

    /// Where the patch starts and ends along one line.
    fn span(&self, axis: usize, across: usize) -> Option<[usize; 2]> {
        let belongs = |position: &usize| self.has(axis, *position, across);
        Some([(0..self.size[axis]).find(belongs)?, (0..self.size[axis]).rfind(belongs)? + 1])
    }

    /// Both ends of every other row and column: those within the frame, then those on its edge.
    pub fn outline(&self) -> (Vec<Point>, Vec<Point>) {
        let (mut within, mut on_edge) = (Vec::new(), Vec::new());
        for axis in 0..2 {
            let length = self.size[axis];
            for across in (0..self.size[1 - axis]).step_by(2) {
                for end in self.span(axis, across).into_iter().flatten() {
                    let mut point = [across as f32 + 0.5; 2];
                    point[axis] = end as f32;
                    if end == 0 || end == length { &mut on_edge } else { &mut within }.push(point);
                }
            }
        }
        (within, on_edge)
    }
}

fn root(parents: &mut [usize], mut index: usize) -> usize {
    while parents[index] != index {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    index
}
