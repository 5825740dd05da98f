'use strict';

// Draws what result_json.cc or comparison_json.cc writes. All text enters the page as text nodes.

const report = JSON.parse(document.getElementById('report').textContent);

// Formatting

function scaled(base, units) {
  return (value) => {
    const step = Math.min(Math.floor(Math.log(Math.max(value, 1) * 1.0005) / Math.log(base)), 3);
    return `${Number((value / base ** step).toPrecision(3))} ${units[step]}`.trim();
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

const heading = (text) => html('th', {class: 'number'}, text);
const number = (text) => html('td', {class: 'number'}, text);
const notes = (lines, tone) => lines.map((line) => html('p', {class: tone}, line));

// Plots. An axis is its ticks, [value, label] in rising order, and it spans them. A series is
// {name, points}, and a point that is null leaves a gap in the line.

const TONES = [['first', '━'], ['second', '╍'], ['third', '┅']];

const coordinates = (series, which) =>
  series.flatMap(({points}) => points.filter(Boolean).map((point) => point[which]));

function linearAxis(values, format) {
  const greatest = Math.max(...values);
  const unit = 10 ** Math.floor(Math.log10(Math.max(greatest, 5) / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => 5 * factor * unit >= greatest);
  const steps = Math.max(Math.ceil(greatest / step), 1);
  return Array.from({length: steps + 1}, (_, i) => [i * step, i === 0 ? '0' : format(i * step)]);
}

// Latencies are plotted as their powers of ten.
const power = (ns) => Math.log10(Math.max(ns, 1));
function latencyAxis(powers) {
  const least = Math.floor(Math.min(...powers));
  const decades = Math.floor(Math.max(...powers)) + 1 - least;
  return Array.from({length: decades + 1}, (_, i) => [least + i, time(10 ** (least + i))]);
}

function unbrokenLines(points) {
  const lines = [[]];
  for (const point of points) {
    if (point) lines[lines.length - 1].push(point);
    else lines.push([]);
  }
  return lines.filter((line) => line.length > 0);
}

function plot(title, xAxis, yAxis, series) {
  const [width, height, left, right, top, bottom] = [620, 210, 56, 26, 10, 22];
  const share = (axis, value) => (value - axis[0][0]) / (axis[axis.length - 1][0] - axis[0][0]);
  const x = (value) => left + share(xAxis, value) * (width - left - right);
  const y = (value) => height - bottom - share(yAxis, value) * (height - top - bottom);
  const draw = (line, tone) => (line.length === 1 ?
    svg('circle', {class: tone, cx: x(line[0][0]), cy: y(line[0][1]), r: 3.5}) :
    svg('polyline', {class: tone, points: line.map(([a, b]) => `${x(a)},${y(b)}`).join(' ')}));
  return html('figure', {},
    html('figcaption', {}, html('b', {}, title),
      series.flatMap(({name, points, mark}, i) =>
        (points.some(Boolean) ? html('span', {class: TONES[i][0]}, `${mark || TONES[i][1]} ${name}`) : []))),
    svg('svg', {viewBox: `0 0 ${width} ${height}`, role: 'img', 'aria-label': title},
      yAxis.flatMap(([value, label]) => [
        svg('line', {x1: left, x2: width - right, y1: y(value), y2: y(value)}),
        svg('text', {x: left - 6, y: y(value) + 4, 'text-anchor': 'end'}, label)]),
      xAxis.map(([value, label]) => svg('text', {x: x(value), y: height - 4, 'text-anchor': 'middle'}, label)),
      series.flatMap(({points}, i) => unbrokenLines(points).map((line) => draw(line, TONES[i][0])))));
}

// Gives no plot if there is no point.
function latencyPlot(title, xAxis, series) {
  const powers = coordinates(series, 1);
  return powers.length === 0 ? [] : plot(title, xAxis, latencyAxis(powers), series);
}

// `curves` are [name, curve].
const percentilePlot = (title, curves) => latencyPlot(title,
  [[0, 'min'], [Math.log10(2), 'p50'], [1, 'p90'], [2, 'p99'], [3, 'p99.9'], [4, 'p99.99']],
  curves.map(([name, curve]) => ({name, points: curve.map((ns, i) => [i / report.curve_steps, power(ns)])})));

const LATENCIES = [['ack', 'Until acknowledged'], ['end_to_end', 'End to end'], ['lookup', 'Reading by key']];

// A report

function figureCell({figures, runs}, figure, format) {
  const median = figures[figure];
  if (median === undefined) return number('–');
  const furthest = Math.max(0, ...runs.map((run) => Math.abs(run[figure] - median)));
  const spread = median === 0 ? 0 : Math.round(100 * furthest / median);
  return number([format(median), spread === 0 ? '' : html('span', {class: 'quiet'}, ` ±${spread}%`)]);
}

// `columns` are [heading, figure, format]. Results that have none of the figures are left out.
function table(title, columns) {
  const results = report.results.filter((result) => columns.some(([, figure]) => figure in result.figures));
  if (results.length === 0) return [];
  return html('section', {}, html('h2', {}, title), html('table', {},
    html('tr', {}, html('th', {}, 'Workload'), columns.map(([text]) => heading(text))),
    results.map((result) => html('tr', {}, html('td', {}, result.name),
      columns.map(([, figure, format]) => figureCell(result, figure, format))))));
}

const latencyColumns = (prefix) => [
  ...['p50', 'p90', 'p99', 'p99.9', 'p99.99', 'max'].map(
    (name) => [name, `${prefix}_${name.replace('.', '_')}_ns`, time]),
  ['Samples', `${prefix}_samples`, count]];

// Holds a value level from one moment to the next. `value` gives undefined where there is none.
const steps = (timeline, value) => timeline.flatMap((moment, i) => {
  const before = timeline[i - 1] || {time_ns: 0, produced: 0, consumed: 0};
  const level = value(moment, before);
  return level === undefined ? [null] : [[before.time_ns, level], [moment.time_ns, level]];
});

function timePlots({timeline, figures}) {
  const xAxis = linearAxis(timeline.map((moment) => moment.time_ns), time);
  const countPlot = (title, series) => plot(title, xAxis, linearAxis(coordinates(series, 1), count), series);
  const consumes = 'consumed_records' in figures;
  const rates = (consumes ? ['produced', 'consumed'] : ['produced']).map((name) => ({
    name,
    points: steps(timeline,
      (moment, before) => 1e9 * (moment[name] - before[name]) / Math.max(moment.time_ns - before.time_ns, 1)),
  }));
  const lag = [[0, figures.backlog_records || 0], ...timeline.map((moment) => [moment.time_ns, moment.lag])];
  return [
    countPlot('Records a second', rates),
    consumes ? countPlot('Lag over time', [{name: 'records that the slowest group has not read', points: lag}]) : [],
    LATENCIES.flatMap(([prefix, title]) => latencyPlot(`${title}, over time`, xAxis,
      ['p50', 'p99', 'max'].map((name) => {
        const figure = `${prefix}_${name}_ns`;
        return {name, points: steps(timeline, (moment) => (figure in moment ? power(moment[figure]) : undefined))};
      }))),
  ].flat();
}

function searchPlot({search}) {
  if (search.length === 0) return [];
  const dots = (passed) => search.filter((step) => step.passed === passed && step.latency_ns !== null)
    .flatMap((step) => [[step.records_per_second, power(step.latency_ns)], null]);
  return latencyPlot('Latency by records a second', linearAxis(search.map((step) => step.records_per_second), count),
    [{name: 'passed', mark: '●', points: dots(true)}, {name: 'failed', mark: '○', points: dots(false)}]);
}

const describe = ({target, machine, time: when}) => [target, machine, when].filter(Boolean).join(' · ');

const reportView = () => [
  table('Within the latency bound', [['Highest records/s', 'highest_records_per_second', count]]),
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
  table('Until acknowledged', latencyColumns('ack')),
  table('End to end', latencyColumns('end_to_end')),
  table('Backlog', [
    ['Records', 'backlog_records', count],
    ['Drained in', 'drain_ns', time],
    ['Consumed/s meanwhile', 'drain_records_per_second', count],
  ]),
  table('Reading by key', [
    ['Lookups/s', 'lookups_per_second', count],
    ['Found', 'lookups_found_percent', percent],
    ...latencyColumns('lookup'),
  ]),
  report.results.map((result) => html('section', {},
    html('h2', {}, result.name, html('code', {}, result.flags)),
    html('div', {class: 'plots'}, searchPlot(result), timePlots(result),
      percentilePlot('Latency by percentile',
        LATENCIES.map(([prefix, title]) => [title.toLowerCase(), result[`${prefix}_curve_ns`]]))),
    notes(result.notes, 'quiet'))),
];

// A comparison

// A bar from the middle, to the right if the figure is better. A factor of two fills its half.
function changeBar({name, ratio, has_direction: hasDirection}) {
  if (!hasDirection || ratio === '') return [];
  const gain = Math.log2(Number(ratio)) * (name.endsWith('_per_second') ? 1 : -1);
  const width = 50 * Math.min(Math.abs(gain), 1);
  return html('span', {class: `bar ${gain < 0 ? 'bad' : 'good'}`},
    html('span', {style: `width: ${width}%; margin-left: ${gain < 0 ? 50 - width : 50}%`}));
}

const comparedRow = (figure) => html('tr', {},
  html('td', {}, figure.name, ' ',
    figure.verdict ? html('span', {class: `badge ${figure.verdict === 'ok' ? 'good' : 'bad'}`}, figure.verdict) : []),
  [figure.before, figure.after, figure.ratio].map(number),
  html('td', {}, changeBar(figure)));

function comparisonView() {
  const outcome = report.failures.length > 0 ? ['bad', 'Fails'] : ['good', 'Passes'];
  return [
    report.threshold ? html('section', {},
      html('h2', {class: outcome[0]}, `${outcome[1]} the threshold of ${report.threshold}`),
      notes(report.failures, '')) : [],
    html('section', {}, html('h2', {}, 'What is compared'),
      [['Before', report.before], ['After', report.after]].map(([side, {path, setting}]) =>
        html('p', {}, html('b', {}, `${side}: `), `${path} `, html('span', {class: 'quiet'}, describe(setting)))),
      notes(report.notes, 'warn')),
    report.compared.map(({name, flags, before, after, figures}) => html('section', {},
      html('h2', {}, name, html('code', {}, flags)),
      html('div', {class: 'compared'},
        html('table', {},
          html('tr', {}, html('th', {}, 'Figure'), ['Before', 'After', 'After/before'].map(heading),
            html('th', {}, 'Worse · better')),
          figures.map(comparedRow)),
        html('div', {}, LATENCIES.flatMap(([prefix, title]) => percentilePlot(title,
          [['before', before[`${prefix}_curve_ns`]], ['after', after[`${prefix}_curve_ns`]]])))))),
  ];
}

// The page

document.getElementById('source').textContent =
  report.compared ? `${report.before.path} → ${report.after.path}` : describe(report.setting);
fill(document.getElementById('view'), {}, report.compared ? comparisonView() : reportView());
