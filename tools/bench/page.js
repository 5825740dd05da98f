'use strict';

// Draws the report that result_json.cc writes. All text enters the page as text nodes.

const report = JSON.parse(document.getElementById('report').textContent);

// Formatting

function scaled(base, units) {
  return (value) => {
    const power = Math.min(Math.floor(Math.log(Math.max(value, 1) * 1.0005) / Math.log(base)), 3);
    return `${Number((value / base ** power).toPrecision(3))} ${units[power]}`.trim();
  };
}
const count = scaled(1000, ['', 'k', 'M', 'G']);
const time = scaled(1000, ['ns', 'µs', 'ms', 's']);
const bytes = scaled(1024, ['B', 'KiB', 'MiB', 'GiB']);
const percent = (value) => `${value}%`;

// Building blocks

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat());
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// `columns` are [heading, figure, format]. Results without the first figure are left out.
function table(title, columns) {
  const results = report.results.filter((result) => columns[0][1] in result.figures);
  if (results.length === 0) return [];
  const cell = (value, format) => html('td', {class: 'number'}, value === undefined ? '–' : format(value));
  return html('section', {}, html('h2', {}, title), html('table', {},
    html('tr', {}, html('th', {}, 'Workload'),
      columns.map(([heading]) => html('th', {class: 'number'}, heading))),
    results.map((result) => html('tr', {}, html('td', {}, result.name),
      columns.map(([, figure, format]) => cell(result.figures[figure], format))))));
}

const latencyTable = (title, prefix) => table(title,
  ['p50', 'p90', 'p99', 'p99.9', 'p99.99', 'max'].map(
    (name) => [name, `${prefix}_${name.replace('.', '_')}_ns`, time]));

// Plots. An axis is its ticks, [value, label] in rising order, and it spans them.

function linearAxis(greatest, format) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(greatest, 5) / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => 5 * factor * unit >= greatest);
  const steps = Math.max(Math.ceil(greatest / step), 1);
  return Array.from({length: steps + 1}, (_, i) => [i * step, i === 0 ? '0' : format(i * step)]);
}

function plot(title, xAxis, yAxis, series) {
  const [width, height, left, right, top, bottom] = [620, 210, 56, 26, 10, 22];
  const share = (axis, value) => (value - axis[0][0]) / (axis[axis.length - 1][0] - axis[0][0]);
  const x = (value) => left + share(xAxis, value) * (width - left - right);
  const y = (value) => height - bottom - share(yAxis, value) * (height - top - bottom);
  const tones = ['first', 'second'];
  return html('figure', {},
    html('figcaption', {}, html('b', {}, title),
      series.map(({name}, i) => html('span', {class: tones[i]}, `${i === 0 ? '━' : '╍'} ${name}`))),
    svg('svg', {viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': title},
      yAxis.flatMap(([value, label]) => [
        svg('line', {x1: left, x2: width - right, y1: y(value), y2: y(value)}),
        svg('text', {x: left - 6, y: y(value) + 4, 'text-anchor': 'end'}, label)]),
      xAxis.map(([value, label]) => svg('text', {x: x(value), y: height - 4, 'text-anchor': 'middle'}, label)),
      series.map(({points}, i) => svg('polyline',
        {class: tones[i], points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(' ')}))));
}

function throughputPlot({timeline, figures}) {
  const counters = 'consumed_records' in figures ? ['produced', 'consumed'] : ['produced'];
  const series = counters.map((name) => ({
    name,
    points: timeline.flatMap((moment, i) => {
      const before = timeline[i - 1] || {time_ns: 0, [name]: 0};
      const rate = 1e9 * (moment[name] - before[name]) / Math.max(moment.time_ns - before.time_ns, 1);
      return [[before.time_ns, rate], [moment.time_ns, rate]];
    }),
  }));
  const points = series.flatMap((one) => one.points);
  const greatest = (coordinate) => Math.max(...points.map((point) => point[coordinate]));
  return plot('Records a second', linearAxis(greatest(0), time), linearAxis(greatest(1), count), series);
}

function latencyPlot(result) {
  const series = [['acknowledged', result.ack_curve_ns], ['end to end', result.end_to_end_curve_ns]]
    .filter(([, curve]) => curve.length > 0)
    .map(([name, curve]) => ({
      name, points: curve.map((ns, i) => [i / report.curve_steps, Math.log10(Math.max(ns, 1))]),
    }));
  if (series.length === 0) return [];
  const powers = series.flatMap(({points}) => points.map((point) => point[1]));
  const least = Math.floor(Math.min(...powers));
  const decades = Math.floor(Math.max(...powers)) + 1 - least;
  return plot('Latency by percentile',
    [[0, 'min'], [Math.log10(2), 'p50'], [1, 'p90'], [2, 'p99'], [3, 'p99.9'], [4, 'p99.99']],
    Array.from({length: decades + 1}, (_, i) => [least + i, time(10 ** (least + i))]), series);
}

// The page

const {target, machine, time: when} = report.setting;
document.getElementById('source').textContent = [target, machine, when].join(' · ');
fill(document.getElementById('view'), {}, [
  table('Throughput and cost', [
    ['Records/s', 'records_per_second', count],
    ['Bytes/s', 'bytes_per_second', bytes],
    ['Sustained records/s', 'sustained_records_per_second', count],
    ['Sustained bytes/s', 'sustained_bytes_per_second', bytes],
    ['Consumed/s', 'consumed_records_per_second', count],
    ['CPU', 'cpu_percent', percent],
    ['CPU/record', 'record_cpu_ns', time],
    ['Memory', 'memory_bytes', bytes],
    ['Disk', 'disk_bytes', bytes],
  ]),
  latencyTable('Until acknowledged', 'ack'),
  latencyTable('End to end', 'end_to_end'),
  report.results.map((result) => html('section', {},
    html('h2', {}, result.name, html('code', {}, result.flags)),
    html('div', {class: 'columns'}, throughputPlot(result), latencyPlot(result)),
    result.notes.map((note) => html('p', {class: 'quiet'}, note)))),
]);
