import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Keeps a changing set of small arrays alive. The JVM's log is the account. */
public class Churn {
    static final Object[] kept = new Object[100_000];
    static volatile Object sink;
    static long next;

    static void round(int number) {
        for (int i = 0; i < 400_000; i++) {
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
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            for (int number = 0; number < Integer.parseInt(line); number++)
                round(number);
            System.gc(); // no cycle is left running
            System.out.println("done");
        }
    }
}
