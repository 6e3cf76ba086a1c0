import { useEffect, useErrorBoundary, useRef, useState } from 'preact/hooks';
import { ANY_NAMESPACE, readAllowed } from './api/allowed.ts';
import { useLive } from './api/live.ts';
import { lockedOut, messageOf, storedToken } from './api/session.ts';
import { useCell } from './cell.ts';
import { keepFocus } from './focus.ts';
import { AllocationPage } from './pages/allocation/page.tsx';
import { RunPage } from './pages/job/editor.tsx';
import { JobPage } from './pages/job/page.tsx';
import { DraftsElsewhere, SignOut } from './pages/job/unsaved.tsx';
import { NamespacesPage } from './pages/namespaces.tsx';
import { NodePage } from './pages/node/page.tsx';
import { OverviewPage } from './pages/overview/page.tsx';
import { ServicesPage } from './pages/services/list.tsx';
import { ServicePage } from './pages/services/page.tsx';
import { SignIn } from './pages/sign-in.tsx';
import { TimelinePage } from './pages/timeline/page.tsx';
import { VariablesPage } from './pages/variables/list.tsx';
import { NewVariablePage } from './pages/variables/new.tsx';
import { VariablePage } from './pages/variables/page.tsx';
import { VolumesPage } from './pages/volumes/list.tsx';
import { VolumePage } from './pages/volumes/page.tsx';
import { Empty } from './parts/states.tsx';
import { Toast } from './parts/toast.tsx';
import { followLinks, go, path, placeOf, to } from './places.ts';

const THEME_KEY = 'drover.theme';

const SHORTCUTS = new Map([
  ['/', () => document.querySelector<HTMLElement>('input[type=search]')?.focus()],
  ['o', () => go(to.overview)],
  ['t', () => go(to.timeline)],
  ['r', () => go(to.run)],
]);

function onKey(event: KeyboardEvent): void {
  const busy = event.target instanceof Element && event.target.closest('input, textarea, select, dialog, form');
  const shortcut = SHORTCUTS.get(event.key);
  if (!shortcut || busy || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  shortcut();
}

/** Follows the system until it is used. */
function ThemeSwitch() {
  const [chosen, choose] = useState(localStorage.getItem(THEME_KEY));
  useEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);
  const flip = () => {
    const dark = chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    localStorage.setItem(THEME_KEY, dark ? 'light' : 'dark');
    choose(dark ? 'light' : 'dark');
  };
  return (
    <button type="button" class="quiet" onClick={flip} aria-label="Switch between light and dark" title="Light or dark">
      <span class="half-moon" />
    </button>
  );
}

/** The link may lag a change of policy, since the page that it leads to asks again. */
const RUN_LINK_INTERVAL_MS = 30_000;

function Navigation({ address }: { address: string }) {
  const allowed = useLive('allowed', (client) => readAllowed(client, ANY_NAMESPACE), RUN_LINK_INTERVAL_MS);
  const link = (href: string, label: string) => (
    <a href={href} aria-current={address === href ? 'page' : href !== to.overview && address.startsWith(`${href}/`)}>
      {label}
    </a>
  );
  return (
    <>
      {link(to.overview, 'Overview')}
      {link(to.timeline, 'Timeline')}
      {link(to.services, 'Services')}
      {link(to.variables, 'Variables')}
      {link(to.volumes, 'Volumes')}
      {link(to.namespaces, 'Namespaces')}
      {allowed.value?.Actions.includes('plan') && link(to.run, 'Run a job')}
    </>
  );
}

function Page({ address }: { address: string }) {
  const place = placeOf(address);
  switch (place.page) {
    case 'overview':
      return <OverviewPage />;
    case 'run':
      return <RunPage />;
    case 'job':
      return <JobPage key={to.job(place.job)} job={place.job} tab={place.tab} />;
    case 'allocation':
      return <AllocationPage key={place.id} id={place.id} />;
    case 'node':
      return <NodePage key={place.id} id={place.id} />;
    case 'timeline':
      return <TimelinePage />;
    case 'services':
      return <ServicesPage />;
    case 'service':
      return <ServicePage key={address} service={place.ref} />;
    case 'variables':
      return <VariablesPage />;
    case 'new-variable':
      return <NewVariablePage />;
    case 'variable':
      return <VariablePage key={address} variable={place.ref} />;
    case 'volumes':
      return <VolumesPage />;
    case 'volume':
      return <VolumePage key={address} volume={place.ref} />;
    case 'namespaces':
      return <NamespacesPage />;
    case 'unknown':
      return (
        <Empty title="There is no such page">
          <a href={to.overview}>Go to the overview</a>
        </Empty>
      );
  }
}

export function App() {
  const address = useCell(path);
  const locked = useCell(lockedOut);
  const main = useRef<HTMLElement>(null);
  const [fault, clearFault] = useErrorBoundary();
  useEffect(() => {
    followLinks();
    addEventListener('keydown', onKey);
    if (main.current) keepFocus(main.current);
    path.listen(() => clearFault());
  }, []);

  return (
    <>
      <header class="top">
        <a class="brand" href={to.overview}>
          Drover
        </a>
        <nav aria-label="Main">{!locked && <Navigation address={address} />}</nav>
        {storedToken() && <SignOut />}
        <ThemeSwitch />
      </header>
      <main ref={main} tabIndex={-1}>
        {!locked && <DraftsElsewhere address={address} />}
        {fault ? (
          <Empty title="The console could not draw this page">{messageOf(fault)}</Empty>
        ) : locked ? (
          <SignIn reason={locked.reason} />
        ) : (
          <Page address={address} />
        )}
      </main>
      {!locked && (
        <footer>
          <kbd>/</kbd> filter <kbd>o</kbd> overview <kbd>t</kbd> timeline <kbd>r</kbd> run a job
          <span>Updates pause while this tab is hidden.</span>
        </footer>
      )}
      <Toast />
    </>
  );
}
