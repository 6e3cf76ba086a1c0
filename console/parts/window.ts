import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Pixels drawn beyond the visible ones, so that Tab and a quick scroll find the next already there. */
const OVERSCAN = 128;

/** The size of the box that is given `ref`. */
export function useSize() {
  const box = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { ref: box, ...size };
}

/** Which rows of a scrolling box to draw. However long the list, the page holds a screenful. */
export function useWindow(rowHeight: number) {
  const { ref: box, width, height } = useSize();
  const [top, setTop] = useState(0);
  return {
    width,
    boxProps: { ref: box, onScroll: () => setTop(Math.floor((box.current?.scrollTop ?? 0) / rowHeight)) },
    rangeOf(rows: number) {
      const [visible, spare] = [Math.ceil(height / rowHeight) + 1, Math.ceil(OVERSCAN / rowHeight)];
      const first = Math.max(0, Math.min(top, rows - visible) - spare);
      const end = Math.min(rows, first + visible + 2 * spare);
      return { first, end, above: `${first * rowHeight}px`, below: `${(rows - end) * rowHeight}px` };
    },
  };
}
