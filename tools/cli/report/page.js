'use strict';

// Draws the snapshot that snapshot.cc writes. The address after '#' says what is shown: `topic` or
// `group`, and the search `q`. All text enters the page as text nodes, never as markup.

const snapshot = JSON.parse(document.getElementById('snapshot').textContent);
const searchBox = document.getElementById('search');

// Long lists are drawn this many items at a time.
const PAGE = 50;

// Formatting

const formatNumber = new Intl.NumberFormat('en-US').format;
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const greatest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
const orDash = (number) => (number === null ? '–' : formatNumber(number));

function formatBytes(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

function formatTime(ms) {
  if (ms === -1) return 'no timestamp';
  const date = new Date(ms);
  if (Number.isNaN(date.getTime())) return `${ms} ms`;
  return date.toISOString().replace('T', ' ').replace('Z', ' UTC');
}

function formatAge(ms) {
  if (ms === null) return '–';
  const [size, unit] = [[86400e3, 'd'], [3600e3, 'h'], [60e3, 'min']].find(([each]) => ms >= 2 * each) || [1e3, 's'];
  return `${formatNumber(Math.max(0, Math.floor(ms / size)))} ${unit}`;
}

// Control characters would be invisible, and those for direction would reorder the text.
function visible(text) {
  return text.replace(/(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

// Building blocks

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) {
    if (child !== null) node.append(child instanceof Node ? child : visible(String(child)));
  }
  return node;
}

const span = (className, ...children) => element('span', className, ...children);
const badge = (tone, text) => span(`badge ${tone}`, text);
const tile = (label, value, tone) => element('div', 'tile', span('quiet', label), element('b', tone, value));

function link(kind, name) {
  const node = element('a', '', name);
  node.href = `#${new URLSearchParams({[kind]: name})}`;
  return node;
}

function bar(value, whole, tone) {
  const fill = span(tone);
  fill.style.width = value > 0 ? `${Math.max(2, 100 * value / whole)}%` : '0';
  return span('bar', fill);
}

// A card whose `holder` gets the first `page` items, and more at each click.
function listCard(title, items, page, {frame, holder, draw}) {
  const heading = element('h2', '', title, span('quiet', formatNumber(items.length)));
  if (items.length === 0) return element('section', '', heading);
  const more = element('button');
  let shown = 0;
  more.onclick = () => {
    const count = shown === 0 ? page : Math.max(shown, PAGE);
    for (const item of items.slice(shown, shown + count)) holder.append(draw(item));
    shown += count;
    more.textContent = `Show more (${formatNumber(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
  };
  const card = element('section', '', heading, frame, more);
  more.onclick();
  return card;
}

// A column is [heading, cell of an item, class].
function tableCard(title, items, columns, page = PAGE) {
  const holder = element('tbody');
  const headings = columns.map(([heading, , style]) => element('th', style, heading));
  const frame = element('table', '', element('thead', '', element('tr', '', headings)), holder);
  const draw = (item) => element('tr', '', columns.map(([, cell, style]) => element('td', style, cell(item))));
  return listCard(title, items, page, {frame, holder, draw});
}

function messageCard(title, messages, tone) {
  if (messages.length === 0) return null;
  return element('section', '', element('h2', tone, title), messages.map((text) => element('p', '', text)));
}

// Records

function isJsonContainer(text) {
  try {
    const value = JSON.parse(text);
    return value !== null && typeof value === 'object';
  } catch (error) {
    return false;
  }
}

// Lays out the text's own tokens: parsing and printing would round long numbers.
function prettyJson(text) {
  const tokens = text.match(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:]+/g);
  let depth = 0;
  const newline = (step) => `\n${'  '.repeat(Math.min(depth += step, 20))}`;
  return tokens.map((token, index) => {
    if (token === '{' || token === '[') return token + newline(1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline(0);
    if (token === ':') return ': ';
    if (tokens[index + 1] === ':') return span('name', token);
    return span(token.startsWith('"') ? 'string' : 'literal', token);
  });
}

function bytesNode(text) {
  if (text === null) return element('i', 'quiet', 'null');
  return text === '' ? element('i', 'quiet', 'empty') : element('code', '', text);
}

function recordNode(record) {
  const facts = element('div', 'facts',
    link('topic', record.topic),
    span('quiet', `partition ${record.partition}, offset ${record.offset}`),
    record.key === null ? null : span('', span('quiet', 'key '), bytesNode(record.key)),
    span('quiet', formatTime(record.time)),
    record.headers.map(({key, value}) => span('', span('quiet', `${key}: `), bytesNode(value))),
    record.cut ? badge('warn', 'shortened') : null);
  const value = isJsonContainer(record.value) ? prettyJson(record.value) : bytesNode(record.value);
  return element('article', '', facts, element('pre', '', value));
}

function recordsCard(records, matches, page, title = 'Latest records') {
  if (!snapshot.showsRecords) return null;
  const found = records.filter((record) => matches(record.topic, record.key, record.value,
    ...record.headers.flatMap(Object.values)));
  const holder = element('div');
  return listCard(title, found, page, {frame: holder, holder, draw: recordNode});
}

// Brokers, topics and groups

const isOffline = (partition) => partition.leader === null;
const isUnderReplicated = (partition) => partition.inSync.length < partition.replicas.length;
const severity = (partition) => 2 * isOffline(partition) + isUnderReplicated(partition);
const lagOf = (partition) => partition.lag || 0;

// A partition has no lag until the group commits in it, and none that is known while it is offline.
function formatLag(partitions) {
  if (partitions.every(({lag}) => lag === null)) return '–';
  return (partitions.some(({end}) => end === null) ? '≥ ' : '') + formatNumber(sum(partitions, lagOf));
}

function healthBadge(partitions) {
  const offline = sum(partitions, isOffline);
  const behind = sum(partitions, isUnderReplicated);
  if (offline > 0) return badge('bad', `${formatNumber(offline)} offline`);
  return behind > 0 ? badge('warn', `${formatNumber(behind)} out of sync`) : badge('good', 'in sync');
}

const problemsOf = (group) => snapshot.problems.filter((problem) => problem.group === group.name);

function stateBadge(group) {
  if (problemsOf(group).length > 0) return badge('bad', 'Stuck');
  return badge({Stable: 'good', Reconciling: 'warn', Empty: 'quiet'}[group.state], group.state);
}

function longestWait(partitions) {
  return partitions.every(({lagMs}) => lagMs === null) ? null : greatest(partitions, ({lagMs}) => lagMs || 0);
}

function transactionsCard() {
  if (snapshot.transactions.length === 0) return null;
  return tableCard('Open transactions', snapshot.transactions, [
    ['Id', (transaction) => transaction.id || '–'],
    ['Open for', (transaction) => formatAge(transaction.ageMs), 'number'],
    ['Partitions', (transaction) => transaction.partitions.join(', ')],
  ], 20);
}

function holderTile() {
  const [text, tone] = {
    'none': ['None', 'quiet'],
    'died': ['Died', 'bad'],
    'answering': ['Answering', 'good'],
    'not-answering': ['Not answering', 'bad'],
    'not-attachable': ['Present', ''],
  }[snapshot.holderState];
  const node = tile('Holder', text, tone);
  node.append(span('quiet', snapshot.holder));
  return node;
}

function brokersCard() {
  return tableCard('Brokers', snapshot.brokers, [
    ['Id', (broker) => broker.id, 'number'],
    ['State', ({running}) => (running ? badge('good', 'running') : badge('bad', 'offline'))],
    ['Directory', (broker) => broker.directory],
    ['Leads', (broker) => formatNumber(broker.leaders), 'number'],
    ['In sync', (broker) => `${formatNumber(broker.inSync)} of ${formatNumber(broker.replicas)}`, 'number'],
  ]);
}

function topicsCard(topics) {
  return tableCard('Topics', topics, [
    ['Name', (topic) => link('topic', topic.name)],
    ['Replicas', (topic) => healthBadge(topic.partitions)],
    ['Partitions', (topic) => formatNumber(topic.partitions.length), 'number'],
    ['Offsets', (topic) => formatNumber(topic.offsets), 'number'],
    ['Size', (topic) => formatBytes(topic.bytes), 'number'],
  ], 20);
}

function groupsCard(groups, partitionsOf) {
  const lagOfGroup = (group) => sum(partitionsOf(group), lagOf);
  const most = greatest(groups, lagOfGroup);
  return tableCard('Groups', groups, [
    ['Name', (group) => link('group', group.name)],
    ['State', stateBadge],
    ['Members', (group) => formatNumber(group.members.length), 'number'],
    ['Lag', (group) => formatLag(partitionsOf(group)), 'number'],
    ['Behind', (group) => formatAge(longestWait(partitionsOf(group))), 'number'],
    ['', (group) => bar(lagOfGroup(group), most, 'warn')],
  ], 20);
}

function healthTile(problems) {
  if (problems.length === 0) return tile('Health', 'Healthy', 'good');
  return allPartitions.some(isOffline) ? tile('Health', 'Offline', 'bad') : tile('Health', 'Degraded', 'warn');
}

const columns = (left, right) => element('div', 'columns', element('div', 'stack', left),
  right === null ? null : element('div', 'stack', right));

// Views

function overview(matches) {
  const {brokers, topics, groups} = snapshot;
  const stopped = brokers.filter((broker) => !broker.running);
  const problems = [...new Set([...snapshot.problems.map((problem) => problem.message),
    ...topics.flatMap((topic) => topic.problems)])];
  const events = snapshot.events.map((event) => event.message).filter((text) => !problems.includes(text));
  const named = (items) => items.filter((item) => matches(item.name));
  return [
    element('div', 'tiles',
      healthTile(problems),
      holderTile(),
      tile('Brokers running', `${brokers.length - stopped.length} of ${brokers.length}`),
      tile('Topics', formatNumber(topics.length)),
      tile('Partitions', formatNumber(allPartitions.length)),
      tile('Size of one copy', formatBytes(sum(topics, (topic) => topic.bytes))),
      tile('Total lag', formatLag(groups.flatMap((group) => group.partitions)))),
    messageCard('Problems', problems, 'bad'),
    columns([
      topicsCard(named(topics)),
      groupsCard(named(groups), (group) => group.partitions),
      transactionsCard(),
      brokersCard(),
      messageCard('Events', events, ''),
    ], recordsCard(allRecords, matches, 10)),
  ];
}

function topicView(topic, matches) {
  const inTopic = (group) => group.partitions.filter((partition) => partition.topic === topic.name);
  const readers = snapshot.groups.filter((group) => inTopic(group).length > 0);
  const chips = ({replicas, inSync}) => replicas.map((id) => span(`chip ${inSync.includes(id) ? 'good' : 'bad'}`, id));
  const online = (cell) => (partition) => (isOffline(partition) ? '–' : cell(partition));
  return [
    element('h1', '', span('quiet', 'Topic '), topic.name),
    element('div', 'tiles',
      tile('Partitions', formatNumber(topic.partitions.length)),
      tile('Replication factor', topic.replicationFactor),
      tile('Offsets', formatNumber(topic.offsets)),
      tile('Size of one copy', formatBytes(topic.bytes))),
    messageCard('Problems', topic.problems, 'bad'),
    messageCard('Records are left out', topic.recordsLeftOut ? ['The page holds 64 MiB of them at most.'] : [], ''),
    columns([
      tableCard('Partitions', [...topic.partitions].sort((a, b) => severity(b) - severity(a)), [
        ['Id', (partition) => partition.id, 'number'],
        ['Leader', (partition) => (isOffline(partition) ? badge('bad', 'none') : partition.leader)],
        ['In sync', chips],
        ['Start', online((partition) => formatNumber(partition.start)), 'number'],
        ['End', online((partition) => formatNumber(partition.end)), 'number'],
        ['Size', online((partition) => formatBytes(partition.bytes)), 'number'],
      ]),
      groupsCard(readers, inTopic),
      messageCard('Settings', Object.entries(topic.settings).map((pair) => pair.join(' = ')), ''),
    ], recordsCard(topic.records, matches, 20)),
  ];
}

function groupView(group, matches) {
  const most = greatest(group.partitions, lagOf);
  const partitions = group.partitions.filter((partition) => matches(partition.topic, partition.member));
  return [
    element('h1', '', span('quiet', 'Group '), group.name, ' ', stateBadge(group)),
    messageCard('Problems', problemsOf(group).map((problem) => problem.message), 'bad'),
    tableCard('Members', group.members, [
      ['Id', (member) => member.id],
      ['Client', (member) => member.client],
      ['Partitions', (member) => formatNumber(member.partitions), 'number'],
    ]),
    tableCard('Partitions', partitions.sort((a, b) => lagOf(b) - lagOf(a)), [
      ['Topic', (partition) => link('topic', partition.topic)],
      ['Partition', (partition) => partition.id, 'number'],
      ['Member', (partition) => partition.member || '–'],
      ['Committed', (partition) => orDash(partition.committed), 'number'],
      ['End', (partition) => orDash(partition.end), 'number'],
      ['Lag', (partition) => orDash(partition.lag), 'number'],
      ['Behind', (partition) => formatAge(partition.lagMs), 'number'],
      ['', (partition) => bar(lagOf(partition), most, 'warn')],
      ['Last commit', ({commitTime}) => (commitTime === null ? '–' : `${formatAge(snapshot.time - commitTime)} ago`), 'number'],
      ['Problem', (partition) => span('warn', partition.obstacle)],
    ]),
    recordsCard(group.records, matches, 20, 'Next records'),
  ];
}

function shareGroupView(group, matches) {
  const count = (name) => (partition) => formatNumber(partition[name]);
  const tones = {'parked': 'bad', 'in-flight': 'good', 'delayed': 'quiet'};
  return [
    element('h1', '', span('quiet', 'Share group '), group.name, ' ', stateBadge(group)),
    messageCard('Problems', problemsOf(group).map((problem) => problem.message), 'bad'),
    tableCard('Members', group.members, [['Id', (member) => member.id], ['Client', (member) => member.client]]),
    tableCard('Partitions', group.partitions.filter((partition) => matches(partition.topic)), [
      ['Topic', (partition) => link('topic', partition.topic)],
      ['Partition', (partition) => partition.id, 'number'],
      ['Start', count('start'), 'number'],
      ['Lag', (partition) => orDash(partition.lag), 'number'],
      ['Behind', (partition) => formatAge(partition.lagMs), 'number'],
      ['In flight', count('inFlight'), 'number'],
      ['Delayed', count('delayed'), 'number'],
      ['Parked', count('parked'), 'number'],
      ['Lost', count('lost'), 'number'],
    ]),
    tableCard('First unfinished records', group.unfinished.filter((each) => matches(each.partition, each.error)), [
      ['Partition', (record) => record.partition],
      ['Offset', count('offset'), 'number'],
      ['State', (record) => badge(tones[record.state], record.state)],
      ['Attempts', count('attempts'), 'number'],
      ['Time left', ({until}) => formatAge(until === null ? null : Math.max(until - snapshot.time, 0)), 'number'],
      ['Error', (record) => record.error],
    ]),
  ];
}

const address = () => new URLSearchParams(location.hash.slice(1));

function render() {
  const query = searchBox.value.trim().toLowerCase();
  const matches = (...texts) => query === '' || texts.some((text) => text && text.toLowerCase().includes(query));
  const chosen = (kind, items) => {
    const name = address().get(kind);
    return items.find((item) => item.name === name);
  };
  const topic = chosen('topic', snapshot.topics);
  const group = chosen('group', snapshot.groups);
  const viewOfGroup = group && group.unfinished ? shareGroupView : groupView;
  const parts = (topic && topicView(topic, matches)) || (group && viewOfGroup(group, matches)) || overview(matches);
  document.getElementById('view').replaceChildren(...parts.filter(Boolean));
}

// The two kinds of group have one space of names, so the page lists them together.
snapshot.groups.push(...snapshot.shareGroups);
for (const topic of snapshot.topics) {
  topic.bytes = sum(topic.partitions, (partition) => partition.bytes);
  topic.offsets = sum(topic.partitions, (partition) => partition.end - partition.start);
  for (const record of topic.records) record.topic = topic.name;
}
const allPartitions = snapshot.topics.flatMap((topic) => topic.partitions);
const allRecords = snapshot.topics.flatMap((topic) => topic.records).sort((a, b) => b.time - a.time);

window.onhashchange = () => {
  searchBox.value = address().get('q') || '';
  render();
  window.scrollTo(0, 0);
};
searchBox.oninput = () => {
  const parameters = address();
  parameters.set('q', searchBox.value);
  history.replaceState(null, '', `#${parameters}`);
  render();
};

document.title = `inlog: ${snapshot.directory}`;
document.getElementById('source').textContent = `${visible(snapshot.directory)} · ${formatTime(snapshot.time)}`;
window.onhashchange();
