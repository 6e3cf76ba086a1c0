import { useEffect } from 'preact/hooks';
import { Cell, useCell } from '../cell.ts';

const TOAST_MS = 8000;

export const toast = new Cell('');

export function Toast() {
  const message = useCell(toast);
  useEffect(() => {
    const timer = setTimeout(() => toast.set(''), TOAST_MS);
    return () => clearTimeout(timer);
  }, [message]);
  return (
    <div class="toast" role="status">
      {message}
    </div>
  );
}
