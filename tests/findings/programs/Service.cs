// A service that handles RATE requests a second. See service.py in the folder above.
using System;
using System.Buffers;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading;

class Connection : IDisposable
{
    readonly object state = Service.Make(2);

    public void Dispose() => GC.SuppressFinalize(this);

    ~Connection() => GC.KeepAlive(state);
}

class Service
{
    static string Variable(string name) => Environment.GetEnvironmentVariable(name);

    static int Number(string name) => int.Parse(Variable(name));

    static readonly int Rate = Number("RATE"), Basket = Number("BASKET"), Amount = Number("AMOUNT");
    static readonly string Fault = Variable("FAULT");
    static readonly bool IsCured = Variable("CURED") != null;
    static readonly List<object> catalogue = new();
    static readonly Queue<object> recent = new();
    static object latest;

    public static object Make(int count)
    {
        object[] list = null;
        for (int i = 0; i < count; i++)
            list = new object[] { list, null };
        return list;
    }

    static void Handle(int number)
    {
        recent.Enqueue(Make(Basket));
        if (Fault == "explicit" && !IsCured && number % Amount == 0)
            GC.Collect();
        if (Fault == "leak" && !IsCured)
            catalogue.Add(Make(Amount));
        if (Fault == "arrays" && IsCured)
            ArrayPool<byte>.Shared.Return(ArrayPool<byte>.Shared.Rent(Amount));
        if (Fault == "arrays" && !IsCured)
            latest = GC.AllocateUninitializedArray<byte>(Amount);
        if (Fault == "buffers" && !IsCured)
        {
            GC.AddMemoryPressure(Amount);
            GC.RemoveMemoryPressure(Amount);
        }
        for (int i = 0; Fault == "finalizers" && i < Amount; i++)
        {
            var connection = new Connection();
            if (IsCured)
                connection.Dispose();
        }
    }

    static void Serve()
    {
        int linger = Number("LINGER");
        var clock = new Stopwatch();

        for (int number = 0; ; number++)
        {
            clock.Restart();
            Handle(number);
            if (recent.Count > linger)
                recent.Dequeue();
            if (number == linger + Rate / 2)
                Console.WriteLine("ready");
            Thread.Sleep((int)Math.Max(1000 / Rate - clock.ElapsedMilliseconds, 0));
        }
    }

    static void Main()
    {
        for (int kept = Number("KEPT"); kept > 0; kept -= 100)
            catalogue.Add(Make(100));
        new Thread(Serve) { Name = "handler" }.Start();
    }
}
