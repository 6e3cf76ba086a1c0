import { useLayoutEffect } from 'preact/hooks';
import { Cell } from './cell.ts';

/** The console's addresses. They are those of Nomad's, so the links that its CLI prints lead here too. */

export interface JobRef {
  id: string;
  namespace: string;
}

export type Destination =
  | { page: 'overview' | 'run' | 'unknown' }
  | { page: 'job'; job: JobRef; tab: string }
  | { page: 'allocation' | 'node'; id: string };

export const to = {
  overview: '/ui',
  run: '/ui/run',
  job: ({ id, namespace }: JobRef, tab = '') => `/ui/jobs/${encodeURIComponent(id)}@${namespace}${tab && `/${tab}`}`,
  allocation: (id: string) => `/ui/allocations/${encodeURIComponent(id)}`,
  node: (id: string) => `/ui/clients/${encodeURIComponent(id)}`,
};

export function placeOf(path: string): Destination {
  const [, , kind = '', name = '', tab = ''] = path.split('/');
  if (kind === 'run') return { page: 'run' };
  if (name === '') return { page: ['', 'jobs', 'clients'].includes(kind) ? 'overview' : 'unknown' };
  const [id = '', namespace = 'default'] = name.split('@').map(decodeURIComponent);
  if (kind === 'jobs') return { page: 'job', job: { id, namespace }, tab };
  if (kind === 'allocations') return { page: 'allocation', id };
  return kind === 'clients' ? { page: 'node', id } : { page: 'unknown' };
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
