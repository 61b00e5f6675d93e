// Switches the indirect dispatches of a loop or branch on and off, so that the host need not read its condition.

// A slot is a dispatch's x, y and z, its planned x, and twice the choice that lets it run. A region's first slot adds 1
// to that and is no dispatch: its x says whether the region runs, y counts the times it was chosen, and z the times it
// was opened.
@group(0) @binding(0) var<storage, read_write> slots: array<array<u32, 5>>;
// The slot whose x must be set for anything to run, the first slot to switch and their count, and the number of
// branches that an index chooses among. That is 0 for a `pred`, and all ones to open a loop whatever the selector holds.
@group(0) @binding(1) var<storage, read> gate: array<u32>;
@group(0) @binding(2) var<storage, read> selector: array<u32>;

const OPEN = 0xffffffffu;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) lane: u32) {
    let enabled = slots[gate[0]][0] != 0u;
    let branches = gate[3];
    var choice = min(selector[0], branches - 1u);
    if branches == 0u {
        choice = u32((selector[0] & 0xffu) == 0u);
    } else if branches == OPEN {
        choice = 0u;
    }
    // A loop's gate switches the very slot that it read.
    storageBarrier();
    for (var slot = gate[1] + lane; slot < gate[1] + gate[2]; slot += 32u) {
        let runs = enabled && (slots[slot][4] >> 1u) == choice;
        slots[slot][0] = select(0u, slots[slot][3], runs);
        if runs && (slots[slot][4] & 1u) == 1u {
            slots[slot][1u + u32(branches == OPEN)] += 1u;
        }
    }
}
