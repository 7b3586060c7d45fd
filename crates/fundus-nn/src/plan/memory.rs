//! Gives each buffer its place, and works out which instructions must wait for which.

use std::ops::Range;

use super::{Element, Instruction, Plan, View};
use crate::Shape;
use crate::backend::Capabilities;

/// Buffers start on a multiple of this, and are followed by this much that nothing writes, so that
/// a kernel may load a whole vector at a buffer's end.
const ALIGNMENT: usize = 256;

/// How long a buffer keeps its content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// From the first instruction that touches it to the last.
    Brief,
    /// Between runs, too.
    Lasting,
}

/// A plan under construction.
pub(super) struct Draft {
    pub instructions: Vec<Instruction>,
    pub capabilities: Capabilities,
    buffers: Vec<(usize, Lifetime)>,
}

impl Draft {
    pub fn new(capabilities: Capabilities) -> Self {
        Self { instructions: Vec::new(), capabilities, buffers: Vec::new() }
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    pub fn buffer(
        &mut self,
        element: Element,
        batch: usize,
        shape: Shape,
        lifetime: Lifetime,
    ) -> View {
        let Shape { height, width, channels } = shape;
        let buffer = self.buffers.len();
        let view = View {
            buffer,
            element,
            batch,
            height,
            width,
            first_channel: 0,
            channels,
            pitch: channels,
        };
        let bytes = view.len() * element.bytes(self.capabilities.arithmetic);
        self.buffers.push((bytes.next_multiple_of(ALIGNMENT) + ALIGNMENT, lifetime));
        view
    }

    /// `rows` by `columns` f32 values.
    pub fn floats(&mut self, rows: usize, columns: usize, lifetime: Lifetime) -> View {
        self.buffer(Element::F32, rows, Shape { height: 1, width: 1, channels: columns }, lifetime)
    }

    /// A brief buffer of the view's shape.
    pub fn like(&mut self, view: View) -> View {
        let shape = Shape { height: view.height, width: view.width, channels: view.channels };
        self.buffer(view.element, view.batch, shape, Lifetime::Brief)
    }

    /// Places the largest buffers first, each in the lowest gap that is free for its whole life.
    pub fn finish(self) -> Plan {
        let mut lives: Vec<Option<Range<usize>>> = vec![None; self.buffers.len()];
        for (index, instruction) in self.instructions.iter().enumerate() {
            let access = instruction.access();
            for view in access.reads.iter().chain(&access.writes) {
                lives[view.buffer].get_or_insert(index..index).end =
                    index + 1 + self.capabilities.linger;
            }
        }
        let mut buffers = vec![0..0; self.buffers.len()];
        let mut lasting_end = 0;
        let mut brief = Vec::new();
        for (buffer, &(bytes, lifetime)) in self.buffers.iter().enumerate() {
            match (lifetime, &lives[buffer]) {
                (Lifetime::Lasting, _) => {
                    buffers[buffer] = lasting_end..lasting_end + bytes;
                    lasting_end += bytes;
                }
                (Lifetime::Brief, Some(life)) => brief.push((buffer, bytes, life)),
                (Lifetime::Brief, None) => {}
            }
        }
        brief.sort_by_key(|&(_, bytes, _)| std::cmp::Reverse(bytes));
        // Kept in the order of their addresses.
        let mut placed: Vec<(Range<usize>, &Range<usize>)> = Vec::new();
        for (buffer, bytes, life) in brief {
            let mut start = lasting_end;
            for (taken, _) in placed.iter().filter(|(_, other)| overlap(life, other)) {
                if start + bytes <= taken.start {
                    break;
                }
                start = start.max(taken.end);
            }
            buffers[buffer] = start..start + bytes;
            placed.insert(
                placed.partition_point(|(taken, _)| taken.start <= start),
                (start..start + bytes, life),
            );
        }
        let bytes = buffers.iter().map(|range| range.end).max().unwrap_or(0);
        Plan { instructions: self.instructions, buffers, bytes }
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

impl Plan {
    /// For each instruction, the earlier ones that it must wait for, through data or through reused
    /// memory. Any order that keeps these edges gives the same result, so a device with several
    /// queues can run the rest side by side.
    pub fn dependencies(&self) -> Vec<Vec<usize>> {
        let channels = |view: &View| view.first_channel..view.first_channel + view.channels;
        let collide = |one: &View, other: &View| {
            if one.buffer == other.buffer {
                overlap(&channels(one), &channels(other))
            } else {
                overlap(&self.buffers[one.buffer], &self.buffers[other.buffer])
            }
        };
        let any = |ones: &[View], others: &[View]| {
            ones.iter().any(|one| others.iter().any(|other| collide(one, other)))
        };
        let accesses: Vec<_> = self.instructions.iter().map(Instruction::access).collect();
        let edges = |(index, later): (usize, &super::Access)| {
            let waits = |&earlier: &usize| {
                let earlier = &accesses[earlier];
                any(&earlier.writes, &later.reads)
                    || any(&earlier.writes, &later.writes)
                    || any(&earlier.reads, &later.writes)
            };
            (0..index).filter(waits).collect()
        };
        accesses.iter().enumerate().map(edges).collect()
    }
}
