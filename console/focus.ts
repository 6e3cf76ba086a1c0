/**
 * Keeps the keyboard's place. When what has the focus is removed or disabled, a browser starts again from the top of
 * the page. This passes the focus to a button that stood beside it, or else to the nearest panel or the page.
 */
export function keepFocus(main: HTMLElement): void {
  let trail: EventTarget[] = [];
  addEventListener('focusin', (event) => {
    trail = event.composedPath();
  });
  new MutationObserver(() => {
    const [last] = trail;
    if (!(last instanceof HTMLElement) || (last.isConnected && !last.matches(':disabled'))) return;
    if (document.activeElement !== document.body && document.activeElement !== last) return;
    const [around = main] = trail.filter((each): each is Element => each instanceof Element && each.isConnected);
    const neighbour = around.closest('.tools')?.querySelector<HTMLElement>('button:enabled');
    (neighbour ?? around.closest<HTMLElement>('[tabindex]:not(a)') ?? main).focus({ preventScroll: true });
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ['disabled'] });
}
