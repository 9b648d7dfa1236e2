// Columns from left to right, as graphs.py lays out an SVG, but for boxes of any height.
const SWEEPS = 4, MOST_WAYPOINTS = 20000, WAYPOINT_HEIGHT = 9, BOX_GAP = 16, COLUMN_GAP = 64;

// Gives each box an x and a y, and each arrow a path. Boxes come inputs first.
function arrange(boxes, arrows, aspect) {
  boxes.forEach((box, order) => Object.assign(box, { order, room: box.height + BOX_GAP }));
  const forward = arrows.filter(arrow => arrow.from.order < arrow.to.order);
  assignColumns(boxes, forward);
  const slots = [...boxes, ...route(forward)], columns = [];
  for (const slot of slots) (columns[slot.column] ??= []).push(slot);
  untangle(columns.filter(Boolean));

  const top = slots.reduce((least, slot) => Math.min(least, slot.y - slot.room / 2), Infinity);
  const height = slots.reduce((most, slot) => Math.max(most, slot.y + slot.room / 2 - top), 0);
  const widths = Array.from(columns, (column = []) => column.reduce((w, s) => Math.max(w, s.width), 0));
  const filled = widths.reduce((sum, width) => sum + width, 0);
  // A tall graph is spread out, or its arrows would run almost upright.
  const spread = (0.8 * height * aspect - filled) / Math.max(columns.length - 1, 1);
  const gap = Math.max(COLUMN_GAP, Math.min(spread, height / 8));
  let x = 0;
  widths.forEach((width, number) => {
    for (const slot of columns[number] ?? []) Object.assign(slot, { x, width, y: slot.y - top - slot.height / 2 });
    x += width + gap;
  });
  for (const arrow of arrows) arrow.path = arrow.between ? pathOf(arrow) : pathBack(arrow);
  return { width: Math.max(x - gap, 1), height: Math.max(height, 1) };
}

function assignColumns(boxes, forward) {
  for (const box of boxes) Object.assign(box, { column: 0, y: 0, before: [], after: [] });
  forward.sort((a, b) => a.to.order - b.to.order);
  for (const { from, to } of forward) to.column = Math.max(to.column, from.column + 1);
  const firstReader = new Map();
  for (const { from, to } of forward) {
    if (!from.column) firstReader.set(from, Math.min(firstReader.get(from) ?? Infinity, to.column));
  }
  for (const [box, column] of firstReader) box.column = column - 1;
}

// Long arrows of one kind from one place share their way through each column.
function route(forward) {
  const waypoints = new Map();
  for (const arrow of forward) {
    arrow.between = [];
    const end = waypoints.size < MOST_WAYPOINTS ? arrow.to.column : 0;
    for (let column = arrow.from.column + 1; column < end; column++) {
      const key = [arrow.from.order, arrow.fromY, arrow.style, column].join();
      const gap = { column, y: 0, width: 0, height: 0, room: WAYPOINT_HEIGHT, before: [], after: [] };
      if (!waypoints.has(key)) waypoints.set(key, gap);
      arrow.between.push(waypoints.get(key));
    }
    [...arrow.between, arrow.to].reduce((left, right) => {
      left.after.push(right);
      right.before.push(left);
      return right;
    }, arrow.from);
  }
  return waypoints.values();
}

function untangle(columns) {
  columns.forEach(stack);
  for (let sweep = 0; sweep <= 2 * SWEEPS; sweep++) {
    for (const column of sweep % 2 ? [...columns].reverse() : columns) {
      for (const slot of column) {
        const near = sweep % 2 ? slot.after : slot.before;
        if (near.length) slot.y = near.reduce((sum, other) => sum + other.y, 0) / near.length;
      }
      stack(column.sort((a, b) => a.y - b.y));
    }
  }
}

// Moves slots as little as will keep them in order and apart (isotonic regression).
function stack(column) {
  const runs = [];
  let bottom = 0;
  for (const slot of column) {
    slot.offset = bottom + slot.room / 2;
    bottom += slot.room;
    const run = { total: slot.y - slot.offset, size: 1 };
    while (runs.length && runs.at(-1).total / runs.at(-1).size > run.total / run.size) {
      const earlier = runs.pop();
      run.total += earlier.total;
      run.size += earlier.size;
    }
    runs.push(run);
  }
  const shifts = runs.flatMap(({ total, size }) => Array(size).fill(total / size));
  column.forEach((slot, index) => { slot.y = slot.offset + shifts[index]; });
}

function pathOf({ from, to, fromY, toY, between }) {
  let x = from.x + from.width, y = from.y + fromY, path = `M${x} ${y}`;
  for (const slot of [...between, to]) {
    const middle = (x + slot.x) / 2, nextY = slot === to ? to.y + toY : slot.y;
    path += `C${middle} ${y} ${middle} ${nextY} ${slot.x} ${nextY}`;
    [x, y] = [slot.x + slot.width, nextY];
    if (slot !== to) path += `H${x}`;
  }
  return path;
}

function pathBack({ from, to, fromY, toY }) {
  const x = from.x + from.width, y = from.y + fromY, endY = to.y + toY;
  const low = Math.max(from.y + from.height, to.y + to.height) + BOX_GAP / 2;
  return `M${x} ${y}C${x + 30} ${y} ${x + 30} ${low} ${x} ${low}H${to.x}`
    + `C${to.x - 30} ${low} ${to.x - 30} ${endY} ${to.x} ${endY}`;
}
