import { useLayoutEffect } from 'preact/hooks';
import { Cell } from './cell.ts';

/** The console's addresses. They are those of Nomad's, so the links that its CLI prints lead here too. */

/** A job, a service, a variable or a volume. */
export interface Ref {
  id: string;
  namespace: string;
}

const LISTS = ['run', 'timeline', 'services', 'variables', 'volumes', 'namespaces'] as const;

export type Destination =
  | { page: (typeof LISTS)[number] | 'overview' | 'new-variable' | 'unknown' }
  | { page: 'job'; job: Ref; tab: string }
  | { page: 'service' | 'variable' | 'volume'; ref: Ref }
  | { page: 'allocation' | 'node'; id: string };

const named = ({ id, namespace }: Ref): string => `${encodeURIComponent(id)}@${namespace}`;

export const to = {
  overview: '/ui',
  run: '/ui/run',
  timeline: '/ui/timeline',
  services: '/ui/services',
  variables: '/ui/variables',
  volumes: '/ui/volumes',
  namespaces: '/ui/namespaces',
  newVariable: '/ui/variables/new',
  job: (job: Ref, tab = '') => `/ui/jobs/${named(job)}${tab && `/${tab}`}`,
  service: (service: Ref) => `/ui/services/${named(service)}`,
  variable: (variable: Ref) => `/ui/variables/var/${named(variable).replaceAll('%2F', '/')}`,
  volume: (volume: Ref) => `/ui/volumes/${named(volume)}`,
  allocation: (id: string) => `/ui/allocations/${encodeURIComponent(id)}`,
  logs: (id: string) => `/ui/allocations/${encodeURIComponent(id)}/logs`,
  node: (id: string) => `/ui/clients/${encodeURIComponent(id)}`,
};

function refOf(name: string): Ref {
  const [id = '', namespace = 'default'] = name.split('@').map(decodeURIComponent);
  return { id, namespace };
}

export function placeOf(path: string): Destination {
  const [, , kind = '', name = '', ...rest] = path.split('/');
  if (name === '') {
    const list = LISTS.find((each) => each === kind);
    return { page: list ?? (['', 'jobs', 'clients'].includes(kind) ? 'overview' : 'unknown') };
  }
  if (path === to.newVariable) return { page: 'new-variable' };
  if (kind === 'variables' && name === 'var' && rest[0]) return { page: 'variable', ref: refOf(rest.join('/')) };
  const ref = refOf(name);
  if (kind === 'jobs') return { page: 'job', job: ref, tab: rest[0] ?? '' };
  if (kind === 'services') return { page: 'service', ref };
  if (kind === 'volumes') return { page: 'volume', ref };
  if (kind === 'allocations') return { page: 'allocation', id: ref.id };
  return kind === 'clients' ? { page: 'node', id: ref.id } : { page: 'unknown' };
}

export const path = new Cell(location.pathname);

export function go(address: string): void {
  if (address !== location.pathname + location.search) history.pushState(null, '', address);
  path.set(location.pathname);
  scrollTo(0, 0);
}

/** Plain links then change the page without loading it again. */
export function followLinks(): void {
  addEventListener('popstate', () => path.set(location.pathname));
  addEventListener('click', (event) => {
    const address = event.target instanceof Element ? event.target.closest('a')?.getAttribute('href') : undefined;
    if (!address?.startsWith('/ui') || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address);
  });
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · Drover`;
    return () => {
      document.title = 'Drover';
    };
  }, [title]);
}
