import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.util.concurrent.locks.LockSupport;

/** Keeps a changing set of small arrays alive. The JVM's log is the account. */
public class Churn {
    static final int OBJECTS = Integer.getInteger("objects", 400_000); // in a round
    static final Object[] kept = new Object[100_000];
    static volatile Object sink;
    static long next;

    static class Watcher extends Thread {
        final long[] edges = new long[1 << 16];
        int count;
        long last = System.nanoTime();
        volatile boolean done;

        @Override
        public void run() {
            for (boolean isLast = false; !isLast && count < edges.length;) {
                isLast = done;
                LockSupport.parkNanos(200_000);
                edges[count++] = last;
                edges[count++] = last = System.nanoTime();
            }
        }

        void finish(String path) throws Exception {
            done = true;
            join();
            try (PrintWriter gaps = new PrintWriter(path)) {
                for (int i = 0; i < count; i++) {
                    gaps.print(edges[i]);
                    gaps.print(i % 2 == 0 ? ' ' : '\n');
                }
            }
        }
    }

    static void round(int number) {
        for (int i = 0; i < OBJECTS; i++) {
            sink = new long[14];
            if (i % 8 == 0)
                kept[(int) (next++ * 7919 % kept.length)] = sink;
        }
        if (number % 10 == 4)
            Thread.getAllStackTraces();
        if (number % 10 == 9)
            System.gc();
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        String gaps = System.getenv("GAPS");
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            Watcher watcher = gaps == null ? null : new Watcher();
            if (watcher != null)
                watcher.start();
            Thread.getAllStackTraces(); // a later one may share a collection's stop
            for (int number = 0; number < Integer.parseInt(line); number++)
                round(number);
            System.gc(); // no cycle is left running
            if (watcher != null)
                watcher.finish(gaps);
            System.out.println("done");
        }
    }
}
