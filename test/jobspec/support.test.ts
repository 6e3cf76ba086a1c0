import { describe, expect, test } from 'vitest';
import { HOUR, SECOND } from '../../src/model/job/duration.ts';
import { job as jobShape } from '../../src/model/job/schema/job.ts';
import { check, errorsOf, fixture, jobFile, read, stored, warningsOf } from './files.ts';

const BATCH = 'type = "batch"';
const TIMES = 'interval = "5s";timeout = "1s"';
const checked = (body) =>
  `network {;port "p" {};};service {;provider = "nomad";port = "p";check {;${TIMES};${body};};}`;
const template = (body) => `template {;data = "a";destination = "a";${body};}`;
const inGroup = (expected) => ({ TaskGroups: [expected] });
const inTask = (expected) => inGroup({ Tasks: [expected] });

describe('an old spelling works, and the warning gives the new one', () => {
  test.each([
    [
      { task: 'resources {;network {;port "db" { static = 5432 };};}' },
      'move the network block to the group',
      inTask({ Resources: { Networks: [{ ReservedPorts: [{ Label: 'db', Value: 5432 }] }] } }),
    ],
    [
      { driver: 'docker', group: 'network {;port "db" {};}', config: 'port_map { db = 5432 }' },
      'give the port a "to"',
      inTask({ Config: { port_map: [{ db: 5432 }] } }),
    ],
    [{ group: 'network { mbits = 10 }' }, 'remove it', inGroup({ Networks: [{ Mode: 'host' }] })],
    [{ job: `${BATCH};periodic { cron = "@daily" }` }, 'write crons =', { Periodic: { Specs: ['@daily'] } }],
    [{ group: 'max_client_disconnect = "1h"' }, '{ lost_after }', inGroup({ Disconnect: { LostAfter: HOUR } })],
    [
      { group: 'stop_after_client_disconnect = "1h"' },
      '{ stop_on_client_after }',
      inGroup({ Disconnect: { StopOnClientAfter: HOUR } }),
    ],
    [{ group: 'prevent_reschedule_on_lost = true' }, 'replace = false', inGroup({ Disconnect: { Replace: false } })],
    [{ task: 'logs { enabled = false }' }, 'write disabled = true', inTask({ LogConfig: { Disabled: true } })],
    [
      { group: 'reschedule { delay = "40s", unlimited = true }' },
      'a line of its own, with no comma',
      inGroup({ ReschedulePolicy: { Delay: 40 * SECOND, Unlimited: true } }),
    ],
    [{ task: 'resources = { cpu = 7 }' }, 'write resources { … }', inTask({ Resources: { CPU: 7 } })],
    [{ task: 'resources;{;cpu = 7;}' }, 'put "{" on the line above', inTask({ Resources: { CPU: 7 } })],
    [{ task: 'env { "A.B" = 1 }' }, 'assign a map', inTask({ Env: { 'A.B': '1' } })],
    [{ task: 'meta { a.b = 1 }' }, 'assign a map', inTask({ Meta: { 'a.b': '1' } })],
  ])('%j', (parts, advice, expected) => {
    expect(warningsOf(jobFile(parts))).toEqual([expect.stringContaining(advice)]);
    expect(stored(jobFile(parts))).toMatchObject(expected);
  });
});

describe('a setting that would do nothing, or something else, draws a warning', () => {
  test.each([
    [{ group: 'service { name = "a" };service { name = "b" }' }, "Drover's own catalogue, not into Consul"],
    [{ driver: 'podman' }, 'no agent has the driver "podman", so the group will stay blocked'],
    [{ driver: 'dokcer' }, 'did you mean "docker"?'],
    [{ job: 'region = "eu"' }, 'Drover has no regions'],
    [{ job: 'all_at_once = true' }, 'AllAtOnce: has no effect'],
    [{ job: 'update { stagger = "5s" }' }, /^Update.Stagger: has no effect/],
    [{ job: `${BATCH};update { canary = 1 }` }, 'has no effect in a batch job'],
    [{ job: 'type = "system"', group: 'reschedule { attempts = 1 }' }, 'has no effect in a system job'],
    [{ job: 'type = "sysbatch";spread { attribute = "${node.class}" }' }, 'runs on every node'],
    [{ job: 'ui { description = "a" }' }, 'not shown anywhere'],
    [{ group: 'ephemeral_disk {;migrate = true;size = 2049;}' }, 'at most 2048 MB can migrate'],
    [{ group: 'ephemeral_disk { migrate = true };update { canary = 1 }' }, 'starts with an empty disk'],
    [{ group: 'scaling {;max = 2;policy { a = 1 };}' }, 'nothing acts on a scaling policy'],
    [{ group: 'scaling {;max = 2;type = "vertical";}' }, 'scales only in its count'],
    [{ group: 'network { hostname = "a" }' }, 'unless the mode is "bridge"'],
    [{ group: 'network {;dns { servers = ["10.0.0.2"] };}' }, 'DNS: has no effect on exec, java and raw_exec tasks'],
    [{ group: 'network {;port "p" { to = 80 };}' }, 'only docker or a bridge maps a port'],
    [{ group: 'service {;provider = "nomad";address_mode = "alloc_ipv6";}' }, 'no IPv6'],
    [{ group: checked('type = "tcp";path = "/"') }, 'Path: has no effect in a tcp check'],
    [{ group: checked('type = "http";path = "/";command = "a"') }, 'Command: has no effect'],
    [{ task: template('change_signal = "SIGHUP"') }, 'unless change_mode is "signal"'],
    [{ task: template('change_script { command = "a" }') }, 'unless change_mode is "script"'],
    [{ task: template('perms = "4755"') }, 'set-ID and sticky bits are dropped'],
    [{ task: 'dispatch_payload { file = "a" }' }, 'without a parameterized block'],
    [{ task: 'resources { disk = 9 }' }, 'set ephemeral_disk'],
    [{ top: 'locals { a = 1 };locals { a = 2 }' }, 'replaces an earlier local'],
  ])('%j', (parts, text) => {
    const message = typeof text === 'string' ? expect.stringContaining(text) : expect.stringMatching(text);
    expect(check(jobFile(parts))).toMatchObject({ verdict: 'warned', diagnostics: [{ message }] });
  });

  test("a mode in a task's own network", () => {
    expect(warningsOf(jobFile({ task: 'resources {;network { mode = "bridge" };}' }))).toContainEqual(
      expect.stringContaining("Mode: has no effect here; set it in the group's network"),
    );
  });
});

test.each([
  /Multiregion: multiregion is not supported; run the job against/,
  /Mode: CNI networks are not supported; use mode "bridge"/,
  /CSIPluginConfig: CSI plugins are not supported, and EBS and EFS volumes need none/,
  /Connect: Consul Connect is not supported; .* nomadService/,
  /Devices: devices are not supported; .* constraint/,
])('what cannot run is refused by name, with the alternative: %s', (refusal) => {
  expect(errorsOf(fixture('integrations.nomad.hcl'))).toContainEqual(expect.stringMatching(refusal));
});

test('a dynamic block within config is expanded, though Nomad would hand it to the driver', () => {
  const config = 'dynamic "mount" {;for_each = ["/a", "/b"];content { target = mount.value };}';
  expect(read(jobFile({ config })).TaskGroups[0].Tasks[0].Config.mount).toEqual([{ target: '/a' }, { target: '/b' }]);
});

test('a setting of a job file that is neither stored nor remarked on is one that is folded into another', () => {
  const quiet = (of) => [
    ...Object.values(of.extras).flatMap(({ hcl, notice }) => (hcl && !notice ? hcl : [])),
    ...Object.values(of.fields).flatMap(({ form }) => (form.shape ? quiet(form.shape) : [])),
  ];
  expect([...new Set(quiet(jobShape))].sort()).toEqual(['check_restart', 'enabled', 'migrate', 'reschedule', 'update']);
});
