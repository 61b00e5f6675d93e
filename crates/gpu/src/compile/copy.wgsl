// A planned copy. Unlike a transfer command it can run in a wave, within one buffer, and behind a gate.

@group(0) @binding(0) var<storage, ACCESS> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> copy: array<u32>;

fn move_word(word: u32) {
    if word < arrayLength(&copy) {
        copy[word] = source[word];
    }
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let first = group.x * 1024u + lane;
    move_word(first);
    move_word(first + 256u);
    move_word(first + 512u);
    move_word(first + 768u);
}
