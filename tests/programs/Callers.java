import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.IntConsumer;

/**
 * Causes collections from known places. Each line of input is "COMMAND COUNT", and runs on a thread
 * of that name. The answer is JSON: how often the JVM itself saw each stack at that place.
 */
public class Callers {
    static final Map<String, Integer> seen = new TreeMap<>();
    static final IntConsumer lambda = path -> step(path);
    static volatile Object sink;
    static volatile boolean stop;
    static int garbage;

    static void note(Throwable here) {
        StringBuilder stack = new StringBuilder();
        for (StackTraceElement frame : here.getStackTrace())
            stack.append(String.format("%s.%s %s %d;", frame.getClassName(), frame.getMethodName(),
                                       frame.getFileName(), Math.max(frame.getLineNumber(), 0)));
        seen.merge(stack.toString(), 1, Integer::sum);
    }

    static void leaf(boolean isArmed) {
        if (isArmed && garbage == 0) {
            note(new Throwable()); System.gc();
        } else if (isArmed) {
            note(new Throwable()); sink = new byte[garbage];
        }
    }

    /** Each two bits choose a call. What is left is 1, or 2 to arm the leaf. */
    static void step(int path) {
        if (path < 4)
            leaf(path == 2);
        else if (path % 4 == 0)
            small(path >> 2);
        else if (path % 4 == 1)
            locked(path >> 2);
        else if (path % 4 == 2)
            lambda.accept(path >> 2);
        else
            interpreted(path >> 2);
    }

    static void small(int path) {
        step(path);
    }

    static synchronized void locked(int path) {
        step(path);
    }

    /** The test keeps methods of this name from the compilers. */
    static void interpreted(int path) {
        step(path);
    }

    static void wander(int count, int bytes) {
        Random random = new Random(1);
        garbage = bytes;
        for (int i = 1; i <= count * 200; i++)
            step((i % 200 == 0 ? 2 : 1) << 6 | random.nextInt(64));
    }

    static class Shape {
        void draw(boolean isLast) {
            interpreted(isLast);
        }
    }

    public static class Circle extends Shape {
        @Override
        void draw(boolean isLast) {}
    }

    /** A second kind of shape makes the compiled callers invalid while they are on the stack. */
    static void interpreted(boolean isLast) {
        if (isLast) {
            sink = new Object() { Object make() { return new Circle(); } }.make();
            note(new Throwable()); System.gc();
        }
    }

    static void paint(Shape shape, boolean isLast) {
        shape.draw(isLast);
    }

    static void deoptimise(int count) {
        for (int i = 1; i <= count; i++)
            paint(new Shape(), i == count);
    }

    static void direct(int count) {
        for (int i = 0; i < count; i++)
            sink = ByteBuffer.allocateDirect(1 << 20);
    }

    public static class Plugin implements Runnable {
        public void run() {
            System.gc();
        }
    }

    public static class Plugon implements Runnable {
        public void run() {
            System.gc();
        }
    }

    static Class<?> loadAfresh(String name) throws Exception {
        URL[] here = {Callers.class.getProtectionDomain().getCodeSource().getLocation()};
        return new URLClassLoader(here, null).loadClass(name);
    }

    /** Each is unloaded by the next one's collection, and a later one takes its memory. */
    static void plugins(int count) throws Exception {
        for (int i = 0; i < count; i++)
            ((Runnable) loadAfresh(i % 3 == 0 ? "Callers$Plugin" : "Callers$Plugon")
                 .getConstructor().newInstance()).run();
    }

    static void metaspace(int count) throws Exception {
        List<Object> kept = new ArrayList<>();
        for (int i = 0; i < count; i++)
            kept.add(loadAfresh("Callers"));
    }

    /** Compiled, this loop has no safepoint. */
    static long crunch(int count) {
        long sum = 1;
        for (int i = 0; i < count; i++)
            sum = sum * 31 + (sum >> 7) + i;
        return sum;
    }

    static void late(int count) throws Exception {
        for (int i = 0; i < 30_000; i++)
            sink = crunch(i % 100);
        stop = false;
        Thread cruncher = new Thread(() -> {
            while (!stop)
                sink = crunch(30_000_000);
        }, "cruncher");
        cruncher.start();
        for (int i = 0; i < count; i++) {
            Thread.sleep(5);
            System.gc();
        }
        stop = true;
        cruncher.join();
    }

    static long allocated() {
        return ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean())
            .getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    static void longs() {
        for (int i = 0; i < 3000; i++)
            sink = new long[126];
    }

    static void strings() {
        sink = new String[1 << 18];
    }

    static void allocate(int megabytes) {
        for (int i = 0; i < megabytes / 4; i++) {
            long start = allocated();
            longs();
            long middle = allocated();
            strings();
            seen.merge("String[]", (int) (allocated() - middle >> 10), Integer::sum);
            seen.merge("long[]", (int) (middle - start >> 10), Integer::sum);
        }
    }

    /** A gigabyte each second. */
    static void flood(int seconds) throws Exception {
        long start = System.nanoTime();
        for (long bytes = 0; bytes < seconds * 1_000_000_000L; bytes += 3000 * 1024) {
            longs();
            Thread.sleep(Math.max(0, (start + bytes - System.nanoTime()) / 1_000_000));
        }
    }

    static void obey(String command, int count) throws Exception {
        switch (command) {
        case "explicit": wander(count, 0); break;
        case "automatic": wander(count, 200_000); break;
        case "humongous": wander(count, 3_000_000); break;
        case "deoptimise": deoptimise(count); break;
        case "direct": direct(count); break;
        case "plugins": plugins(count); break;
        case "metaspace": metaspace(count); break;
        case "late": late(count); break;
        case "allocate": allocate(count); break;
        case "flood": flood(count); break;
        case "sleep": Thread.sleep(count); break;
        default: System.gc(); Runtime.getRuntime().halt(0);
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; seen.clear()) {
            String[] words = line.split(" ");
            Thread thread = new Thread(() -> {
                try {
                    obey(words[0], Integer.parseInt(words[1]));
                } catch (Exception error) {
                    error.printStackTrace();
                    System.exit(1);
                }
            }, words[0]);
            thread.start();
            thread.join();
            List<String> pairs = new ArrayList<>();
            seen.forEach((stack, count) -> pairs.add('"' + stack + "\": " + count));
            System.out.println("{" + String.join(", ", pairs) + "}");
        }
    }
}
